package git

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"devrunner/broker/internal/tree"
)

func (f *fixture) link(rel, target string) { must(0, os.Symlink(target, f.path(rel))) }

func (f *fixture) revision(ref string) *Revision {
	return must(f.runner.At(f.t.Context(), f.root(), ref))
}

func contentOf(blob Blob) string {
	return string(must(io.ReadAll(io.NewSectionReader(blob, 0, blob.Size))))
}

func TestNamesThatOnlyLookTheSameAreFound(t *testing.T) {
	f := newFixture(t)
	f.commit("first", "my\u00a0notes/at\u202fnoon", "found\n")
	wantEqual(t, contentOf(must(f.revision("main").Open(t.Context(), "my notes/at noon"))), "found\n")
	wantEqual(t, f.subjects(LogRequest{Ref: "main", Path: "my notes/at noon"}), "first")
}

func TestFilesAtARef(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f *fixture) {
		large := strings.Repeat("0123456789\n", 200_000)
		f.write("app/a/b.txt", "old\n", "app/a.txt", large, "app/.env", "secret", "app/.ssh/config", "secret", "outside.txt", "secret")
		f.link("app/folder", "a")
		f.link("app/a/up", "../a.txt")
		f.link("app/env", ".env")
		f.link("app/out", "../outside.txt")
		f.link("app/loop", "loop")
		first := f.commit("first")
		f.commit("second", "app/a/b.txt", "new\n")
		ctx, revision := t.Context(), f.at("app").revision(first)

		for given, want := range map[string]string{"a/b.txt": "old\n", "folder/b.txt": "old\n", "a.txt": large, "folder/up": large} {
			blob := must(revision.Open(ctx, given))
			wantEqual(t, contentOf(blob) == want, true)
			wantEqual(t, blob.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(want))))
		}
		for given, code := range map[string]string{
			".env": tree.CodeSensitive, ".ENV": tree.CodeSensitive, "env": tree.CodeSensitive, ".ssh/config": tree.CodeSensitive,
			"out": "PATH_ESCAPES_ROOT", "../outside.txt": "PATH_ESCAPES_ROOT", "outside.txt": tree.CodeNotFound, "a/b.txt/c": tree.CodeNotFound,
			"a": tree.CodeNotAFile, ".": tree.CodeNotAFile, "loop": tree.CodeSymlink, "*": tree.CodeNotFound, ":/outside.txt": tree.CodeNotFound,
		} {
			_, err := revision.Open(ctx, given)
			wantCode(t, err, code)
		}

		walk := func(revision *Revision, given string, recursive bool) (listed string) {
			must(0, revision.Walk(ctx, must(revision.Resolve(ctx, given, tree.FollowLinks)), recursive, func(entry Entry) error {
				listed += entry.Path + map[bool]string{true: "! ", false: " "}[entry.Hidden]
				return nil
			}))
			return listed
		}
		wantEqual(t, walk(revision, ".", true), ".env! .ssh! a a/b.txt a/up a.txt env folder loop out ")
		wantEqual(t, walk(revision, "folder", false), "a/b.txt a/up ")
		wantEqual(t, walk(f.revision("main"), ".", false), "app outside.txt ")

		var streamed string
		file := must(revision.Resolve(ctx, "a/b.txt", tree.RefuseLinks))
		must(0, revision.EachBlob(ctx, []Entry{file, file}, func(_ Entry, content io.Reader) error {
			streamed += string(must(io.ReadAll(io.LimitReader(content, 2))))
			return nil
		}))
		wantEqual(t, streamed, "olol")
		wantCode(t, revision.EachBlob(ctx, []Entry{{Path: ".env"}}, nil), tree.CodeSensitive)
	})
}
