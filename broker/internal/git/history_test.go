package git

import (
	"fmt"
	"strings"
	"testing"
)

func (f *fixture) subjects(request LogRequest) string {
	var subjects []string
	for request.Limit = 2; ; {
		page := must(f.repo().Log(f.t.Context(), request))
		for _, commit := range page.Commits {
			subjects = append(subjects, commit.Subject)
		}
		if request.Cursor = page.Next; page.Next == "" {
			return strings.Join(subjects, " ")
		}
	}
}

func (f *fixture) blame(request BlameRequest) string {
	var hunks []string
	for _, hunk := range must(f.repo().Blame(f.t.Context(), request)).Hunks {
		hunks = append(hunks, fmt.Sprintf("%d-%d %s %q", hunk.StartLine, hunk.EndLine, hunk.Subject, hunk.Text))
	}
	return strings.Join(hunks, "; ")
}

func TestLogShowBlameAndBranches(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		wantEqual(t, f.subjects(LogRequest{Ref: "HEAD"}), "")
		first := f.commit("one\n\nWhy.", "a", "\uFEFFa\r\nb\r\n")
		f.git("branch", "old")
		f.commit("two", "b", "b\n")
		f.git("mv", "a", "moved")
		f.commit("three", "moved", "\uFEFFa\r\nb\r\nc\r\n")
		wantEqual(t, f.subjects(LogRequest{Ref: "HEAD"}), "three two one")
		wantEqual(t, f.subjects(LogRequest{Ref: "main", BaseRef: "old"}), "three two")
		wantEqual(t, f.subjects(LogRequest{Ref: "HEAD", Path: "b"}), "two")
		latest := must(f.repo().Log(ctx, LogRequest{Ref: "HEAD", Limit: 1}))
		wantEqual(t, latest.Commits[0].String(), f.git("log", "-1", "--date=short", "--format=%h%x09%ad%x09%an%x09%s"))

		shown := must(f.repo().Show(ctx, ShowRequest{Ref: "old"}))
		wantEqual(t, shown.ID+shown.Body+shown.Patch, first+"Why."+must(f.try("show", "--format=", "old")))

		f.write("moved", "\uFEFFa\r\nb\r\nc\r\nd", "new", "new\n")
		wantEqual(t, f.blame(BlameRequest{Path: "moved", StartLine: 1}), `1-2 one "a\nb"; 3-3 three "c"; 4-4 Not committed yet "d"`)
		wantEqual(t, f.blame(BlameRequest{Path: "a", Ref: "old", StartLine: 2, EndLine: 99}), `2-2 one "b"`)
		_, err := f.repo().Blame(ctx, BlameRequest{Path: "new", StartLine: 1})
		wantCode(t, err, "GIT_NO_HISTORY")
		_, err = f.repo().Blame(ctx, BlameRequest{Path: "moved", StartLine: 5})
		wantCode(t, err, "LINE_OUT_OF_RANGE")

		f.commit("four", "long", numbered(maxBlamedLines+1, "line"))
		wantEqual(t, must(f.repo().Blame(ctx, BlameRequest{Path: "long", StartLine: 1})).NextLine, maxBlamedLines+1)
		_, err = f.repo().Log(ctx, LogRequest{Ref: "HEAD", Limit: 1, Cursor: latest.Next})
		wantCode(t, err, "CURSOR_STALE")

		branches := must(f.repo().Branches(ctx, "")).Branches
		wantEqual(t, branches[0].String()+"\n"+branches[1].String(), f.git("branch", "--format=%(HEAD)%09%(refname:short)%09%(objectname:short)%09%(subject)"))

		// Git takes a tag before a branch of the same name.
		f.git("tag", "old", "main")
		wantEqual(t, must(f.repo().Resolve(ctx, "old")), f.git("rev-parse", "main"))
	})
}

func TestStatusHeaderFollowsGit(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, f *fixture) {
		for _, step := range []string{
			"status", "commit --allow-empty -m one", "remote add origin nowhere", "update-ref refs/remotes/origin/main HEAD", "branch -u origin/main",
			"commit --allow-empty -m two", "commit --allow-empty -m three", "update-ref refs/remotes/origin/main HEAD", "reset --soft HEAD~",
			"commit --allow-empty -m other", "pack-refs --all", "update-ref -d refs/remotes/origin/main", "checkout -t -b local main", "checkout --detach",
		} {
			f.git(strings.Fields(step)...)
			wantEqual(t, must(f.repo().StatusPage(t.Context(), "")).Short, f.git("status", "--short", "--branch"))
		}
	})
}

func TestNothingOutsideANestedRootIsRevealed(t *testing.T) {
	f := newFixture(t)
	outside := f.commit("MARKER", "MARKER/shared", numbered(5, "shared"), "app-old/MARKER", "MARKER\n")
	f.write("app/a", "a\n")
	f.git("mv", "MARKER/shared", "app/shared")
	inside := f.commit("inside", "MARKER/more", "MARKER\n")
	f.commit("MARKER again", "MARKER/more", "MARKER 2\n")
	f.write("MARKER/more", "MARKER 3\n", "app/a", "b\n")

	app, ctx := f.at("app"), t.Context()
	wantEqual(t, app.subjects(LogRequest{Ref: "HEAD"}), "inside")
	wantEqual(t, app.wholeDiff(DiffRequest{}).Patch, app.plainDiff("--relative"))
	shown := must(app.repo().Show(ctx, ShowRequest{Ref: inside}))
	wantEqual(t, summary(shown.DiffPage), "A a +1 -0; A shared +5 -0; hidden 0")
	_, err := app.repo().Show(ctx, ShowRequest{Ref: outside})
	wantCode(t, err, "GIT_COMMIT_OUTSIDE_PROJECT")
	seen := fmt.Sprintf("%+v", []any{
		shown.Patch, app.wholeDiff(DiffRequest{BaseRef: outside}), app.wholeDiff(DiffRequest{BaseRef: outside, HeadRef: "main"}),
		must(app.repo().Branches(ctx, "")), must(app.repo().StatusPage(ctx, "")), app.blame(BlameRequest{Path: "shared", StartLine: 1}),
	})
	if strings.Contains(seen, "MARKER") {
		t.Fatal(seen)
	}
}

func TestShallowCloneEndsWhereItsHistoryDoes(t *testing.T) {
	f := newFixture(t)
	f.commit("one", "a", "a\n")
	f.commit("two", "a", "a\nb\n")
	f.git("clone", "-q", "--depth=1", "file://"+f.dir, "../shallow")
	shallow := f.at("../shallow")
	wantEqual(t, shallow.subjects(LogRequest{Ref: "HEAD"}), "two")
	wantEqual(t, summary(must(shallow.repo().Show(t.Context(), ShowRequest{Ref: "HEAD"})).DiffPage), "A a +2 -0; hidden 0")
	shallow.git("fetch", "-q", "--unshallow")
	wantEqual(t, shallow.subjects(LogRequest{Ref: "HEAD"}), "two one")
}
