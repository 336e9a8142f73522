package git

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestASeededWorktreeEqualsAPlainCheckout(t *testing.T) {
	f := newFixture(t)
	f.git("config", "filter.crypt.clean", "tr a-z A-Z")
	f.write(".gitattributes", "*.crypt filter=crypt\n*.auto text=auto\n", "a.crypt", "plain", "a.auto", "a\r\n", "tracked.pem", "key", "empty", "")
	f.write("run.sh", "x", "edited", "same size", "staged", "old", "deleted", "x", "assumed", "old", "folder/in", "x")
	for i := range minSeededFiles {
		f.write(fmt.Sprint("dir", i%10, "/", i), "content")
	}
	must(0, os.Chmod(f.path("run.sh"), 0o755))
	must(0, os.Symlink("run.sh", f.path("link")))
	// A copy keeps this mtime, which tells it from a file that git wrote.
	old := time.Unix(1e9, 0)
	for _, name := range []string{".gitattributes", "a.crypt", "a.auto", "run.sh", "edited", "assumed", "dir0/0"} {
		must(0, os.Chtimes(f.path(name), old, old))
	}
	commit := f.commit("Base")
	f.git("update-index", "--assume-unchanged", "assumed")
	must(0, os.RemoveAll(f.path("folder")))
	f.write("staged", "new", "folder", "now a file")
	f.git("add", "staged", "folder")
	f.write("edited", "SAME SIZE", "assumed", "new")
	must(0, os.Chtimes(f.path("edited"), old, old))
	must(0, os.Remove(f.path("deleted")))
	f.git("branch", "mcp/seeded")

	seeded, plain := f.at("../seeded"), f.at("../plain")
	must(0, f.repo().AddWorktree(t.Context(), seeded.dir, "mcp/seeded", commit))
	f.git("worktree", "add", "-q", "--detach", plain.dir, commit)
	wantEqual(t, seeded.git("status", "--short"), "")
	wantEqual(t, seeded.git("ls-files", "--stage", "-v"), plain.git("ls-files", "--stage", "-v"))
	must(0, os.Remove(seeded.path(".git")))
	must(0, os.Remove(plain.path(".git")))
	if difference, err := f.at("..").try("diff", "--no-index", "seeded", "plain"); err != nil {
		t.Fatalf("the worktrees differ: %v\n%s", err, difference)
	}
	for _, name := range []string{"run.sh", "dir0/0"} {
		wantEqual(t, must(os.Stat(seeded.path(name))).ModTime().Unix(), old.Unix())
	}
}
