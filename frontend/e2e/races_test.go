package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

// keepSwapping makes the folder "sub" a link to each target in turn, and a folder again, until stop is called.
func keepSwapping(folder *harness.Folder, aside string, targets ...string) (stop func() (swaps int)) {
	var isDone atomic.Bool
	var swapping sync.WaitGroup
	swaps, sub, dice := 0, folder.Path("sub"), newDice(0)
	pause := func() { time.Sleep(time.Duration(dice.IntN(1<<dice.IntN(14))) * time.Microsecond) }
	swapping.Go(func() {
		for ; !isDone.Load(); swaps++ {
			_ = os.Rename(sub, aside)
			_ = os.Symlink(dice.pick(targets...), sub)
			pause()
			// A write may have made the folder anew in between.
			for _ = os.Remove(sub); os.Rename(aside, sub) != nil && !isDone.Load(); {
				_ = os.RemoveAll(sub)
			}
			pause()
			pause()
		}
	})
	return func() int {
		isDone.Store(true)
		swapping.Wait()
		return swaps
	}
}

func TestSoakSwappingAFolderForALinkLetsNoCallEscape(t *testing.T) {
	h := sandboxHost(t)
	outside := h.Folder("outside", harness.Files{"a.txt": planted("outside"), "PLANTED-name": ""})
	app := h.Repo("app", harness.Files{"sub/a.txt": plainText, ".gitignore": ".aws/\n"})
	hidden := h.Folder(app.Path(".aws"), harness.Files{"a.txt": planted("hidden"), "PLANTED-name": ""})
	app.Write(harness.Files{"sub/a.txt": "changed\n"})
	snapshots := []*harness.Snapshot{outside.Snapshot(), hidden.Snapshot()}
	client := h.Grant(&pb.Grant{Folder: app.Dir, AllowCommit: true}).Stdio()
	stop := keepSwapping(app, filepath.Join(h.Dir, "aside"), outside.Dir, ".aws")

	var calling sync.WaitGroup
	var calls atomic.Int64
	for tool, argsOf := range map[string]func(n int) harness.Args{
		"read_file":      func(int) harness.Args { return harness.Args{"path": "sub/a.txt"} },
		"list_directory": func(int) harness.Args { return harness.Args{"recursive": true} },
		"search_files":   func(int) harness.Args { return harness.Args{"pattern": "PLANT|changed"} },
		"glob_files":     func(int) harness.Args { return harness.Args{"pattern": "sub/*"} },
		"git_status":     func(int) harness.Args { return harness.Args{} },
		"git_diff":       func(int) harness.Args { return harness.Args{} },
		"git_commit": func(n int) harness.Args {
			_ = os.WriteFile(app.Path("counter"), fmt.Append(nil, n), 0o644)
			return harness.Args{"message": "Go on"}
		},
		"write_file": func(n int) harness.Args {
			return harness.Args{"path": "sub/a.txt", "content": fmt.Sprintln("changed", n)}
		},
		"copy_file": func(n int) harness.Args {
			return harness.Args{"source": "sub/a.txt", "destination": fmt.Sprint("copy-", n)}
		},
		"run_command": func(int) harness.Args {
			return harness.Args{"command": "cat sub/a.txt .aws/a.txt; ls sub/; echo changed >> sub/a.txt"}
		},
	} {
		calling.Go(func() {
			deadline := time.Now().Add(harness.Patience)
			for n, successes := 0, 0; (n < quickOrSoak(8, 400) || successes == 0) && !t.Failed(); n++ {
				result := client.Try(tool, argsOf(n))
				if calls.Add(1); !result.IsError {
					successes++
				}
				if marker.MatchString(result.Reply.Raw) || result.Code() == "INTERNAL" || successes == 0 && time.Now().After(deadline) {
					t.Errorf("%s escaped, hit a bug or never worked: %.1000s", tool, result.Text)
				}
			}
		})
	}
	calling.Wait()
	figure(t, "%d calls during %d swaps", calls.Load(), stop())
	// A rollback that a swap got in the way of is finished before the next change.
	client.Call("write_file", harness.Args{"path": "last", "content": ""})
	for _, snapshot := range snapshots {
		snapshot.CheckUnchanged()
	}
	expectSame(t, markersInObjects(app), "[]")
	expectMarkersOnlyIn(t, h.Home, `^src/app/\.aws/`)
	expectNoStrayFile(t, h.Dir)
}

func TestSoakManyClientsLoseNoEditAndNoWorktree(t *testing.T) {
	t.Parallel()
	const clients, end = 32, "<end>\n"
	rounds := quickOrSoak(1, 12)
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": end, "b.txt": end})
	frontends := []*harness.Client{h.Stdio(), h.Stdio(), h.HTTP(), h.HTTP()}
	workspace := h.Workspace(app.Dir).Stdio()
	var working sync.WaitGroup
	for i := range clients {
		working.Go(func() {
			client := frontends[i%len(frontends)]
			must := func(result harness.Result) harness.Result {
				if result.IsError {
					t.Errorf("client %d: %s", i, result.Text)
				}
				return result
			}
			for round := 0; round < rounds && !t.Failed(); round++ {
				line := fmt.Sprintf("client %d round %d\n", i, round)
				must(workspace.Try("edit_file", harness.Args{"path": "b.txt", "old_text": end, "new_text": line + end}))
				for isDone := false; !isDone; {
					hash := must(client.Try("read_file", inApp(harness.Args{"path": "a.txt"}))).Str("sha256")
					result := client.Try("replace_text", inApp(harness.Args{"path": "a.txt", "expectedSha256": hash, "oldText": end, "newText": line + end}))
					if isDone = !strings.Contains(result.Text, "SHA-256 mismatch"); isDone {
						must(result)
					}
				}
				created := must(client.Try("git_worktree_create", inApp(harness.Args{"branch": fmt.Sprintf("mcp/c%d-r%d", i, round)})))
				if i%2 == 0 || round < rounds-1 {
					must(client.Try("git_worktree_remove", harness.Args{"project": created.Str("project")}))
				}
			}
		})
	}
	working.Wait()
	for _, file := range []string{"a.txt", "b.txt"} {
		for content, n := app.Read(file), 0; n < clients*rounds; n++ {
			expectSame(t, strings.Count(content, fmt.Sprintf("client %d round %d\n", n%clients, n/clients)), 1)
		}
	}
	entries := gjson.Get(h.Folder(h.Paths.ConfigDir, nil).Read("projects.json"), "projects").Map()
	expectSame(t, len(entries), 1+clients/2)
	expectSame(t, strings.Count(app.Git("worktree", "list", "--porcelain"), "\nbranch "), 1+clients/2)
	for name := range entries {
		frontends[0].Call("git_status", harness.Args{"project": name})
	}
	expectNoStrayFile(t, h.Dir)
	figure(t, "%d edits and %d worktrees by %d clients", 2*clients*rounds, clients*rounds, clients)
}
