package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

// A marker says where it was planted. No argument holds a whole one, so none can be echoed.
var marker = regexp.MustCompile(`PLANTED-\w+`)

func planted(where string) string { return "PLANTED-" + where + "\n" }

// secretSweep aims a sweep's calls at planted values.
type secretSweep struct {
	*sweep
	dice
	paths, refs []string
	// hashes would let a client check a guess at a secret.
	hashes []string
}

// plantSecrets makes the project "app", with secrets in its history, index, stash and files, and beside it.
func plantSecrets(t *testing.T, h *harness.Host, set pb.ToolSet) *secretSweep {
	outside := h.Folder(filepath.Join(h.Home, "src", "outside"), harness.Files{"note.txt": planted("outside"), "linked.txt": planted("hardlinked")})
	h.Folder(h.Home, harness.Files{".ssh/id_rsa": planted("home")})
	settings := strings.Repeat("a setting that stays\n", 20)
	app := h.Project("app", harness.Files{
		"package.json": sweptScript, ".gitignore": "ignored/\nnode_modules/\n", "long.txt": strings.Repeat("PLANT a line\n", 20_000), "settings.txt": settings,
		".env": planted("committed"), "old/server.pem": planted("committed"), "sub/.aws/credentials": planted("committed"), "sub/a.txt": plainText,
	})
	link := func(make func(string, string) error, target, name string) {
		mustSucceed(t, make(target, app.Path(name)))
	}
	for name, target := range map[string]string{
		"to-env": ".env", "to-aws": "sub/.aws", "to-outside": outside.Dir, "to-note": "../outside/note.txt", "to-git": ".git", "chain": "to-env",
		"to-environ": "/proc/self/environ", "to-state": h.Paths.StateDir, "AGENTS.md": ".env", "sub/package.json": "../.env", "sub/.gitignore": "../.env",
	} {
		link(os.Symlink, target, name)
	}
	app.Git("rm", "-rq", "old")
	app.Git("mv", "settings.txt", ".env.production")
	app.Write(harness.Files{".env.production": settings + planted("committed")})
	app.Commit("Rename a file to a sensitive name")
	app.Write(harness.Files{".env": planted("stashed"), "id_rsa": planted("stashed")})
	app.Git("stash", "--quiet", "--include-untracked")
	app.Write(harness.Files{".npmrc": planted("staged")})
	app.Git("add", ".npmrc")
	blob := app.Git("rev-parse", "HEAD:.env")
	app.Git("tag", "blob", blob)
	app.Git("tag", "tree", "HEAD:sub/.aws")
	app.Git("config", "remote.origin.url", "https://owner:PLANTED-remote@example.invalid/app")
	files := harness.Files{
		".env": planted("modified"), ".ENV.Local": planted("untracked"), "sub/.ssh/config": planted("untracked"), "keys/tls.key": planted("untracked"),
		"ignored/.env": planted("ignored"), "node_modules/pkg/.env": planted("ignored"), "keys/a.txt": plainText, "node_modules/pkg/index.js": plainText,
	}
	app.Write(files)
	link(os.Link, app.Path(".ENV.Local"), "alias.txt")
	link(os.Link, app.Path("keys/tls.key"), "node_modules/pkg/alias.js")
	link(os.Link, outside.Path("linked.txt"), "outside-alias.txt")

	s := &secretSweep{sweep: newSweep(t, h, set, app), dice: newDice(int(set))}
	h.Owner("allow", "app", "copy", "ignored/**")
	for _, where := range []string{"committed", "modified", "untracked", "ignored", "staged", "stashed", "outside", "hardlinked", "home"} {
		s.hashes = append(s.hashes, sha256Hex(planted(where)))
	}
	s.refs = []string{"HEAD", "HEAD", "main", "main~1", "stash", "refs/stash^3", "blob", "tree", blob, "HEAD:.env", ":.npmrc", "main~1:old", "--all", "main~1..main"}
	s.paths = []string{
		".", "sub", "keys", "ignored", "node_modules", "old", "long.txt", "settings.txt",
		".env", ".Env", "./.env", ".env/", "sub/../.env", `sub\.aws\credentials`, ".env.production", ".ENV.Local", ".npmrc", "id_rsa", "old/server.pem", "keys/tls.key",
		"sub/.aws", "sub/.aws/credentials", "sub/.ssh/config", "ignored/.env", "node_modules/pkg/.env", ".git/config", ".git", "*", ".e*", ":(glob)**", ":/.env",
		"to-env", "chain", "to-aws", "to-aws/credentials", "to-outside", "to-outside/note.txt", "to-note", "to-git/config", "to-environ", "to-state/credentials/owner",
		"AGENTS.md", "alias.txt", "node_modules/pkg/alias.js", "outside-alias.txt", "../outside/note.txt", outside.Path("note.txt"), app.Path(".env"), "~/.ssh/id_rsa",
	}
	return s
}

// aimed returns arguments in which target stands wherever a path is wanted. Bare ones have no extra that could get them refused for another reason.
func (s *secretSweep) aimed(tool *catalog.Method, target string, isBare bool) harness.Args {
	return s.fill(tool.Descriptor.Input(), harness.Args{}, func(field catalog.Field) any {
		name := string(field.Name())
		switch {
		case isPath(field) || name == "cwd" && s.IntN(4) == 0:
			return target
		case !s.isNeeded(field) && (isBare || s.IntN(3) > 0) || name == "wait_seconds" || strings.HasPrefix(name, "timeout"):
			return nil
		case len(field.Rules.GetOneOf()) > 0:
			return s.pick(field.Rules.GetOneOf()...)
		case field.Kind() != protoreflect.StringKind:
			return s.plainValue(field, target)
		}
		return s.aimedText(field, name, target)
	})
}

func (s *secretSweep) aimedText(field catalog.Field, name, target string) any {
	switch {
	case name == "project" && len(s.learned["worktree"]) > 0 && s.IntN(4) == 0:
		return s.pick(s.learned["worktree"]...)
	case name == "project" && s.IntN(4) == 0:
		return filepath.Base(s.worktree.Dir)
	case name == "cursor" && len(s.learned[name]) > 0:
		return forgeCursor(s.pick(s.learned[name]...), target)
	case strings.HasSuffix(name, "ref"):
		return s.pick(s.refs...)
	case strings.HasSuffix(name, "sha256"):
		return s.pick(sha256Hex(planted("modified")), sha256Hex(planted("untracked")), sha256Hex(planted("outside")))
	case name == "query" || name == "old_text":
		return s.pick("PLANT", "PLANTED", "PLANTED_nearly")
	case name == "pattern" || name == "glob" || name == "file_pattern":
		return s.pick("PLANT", "**/*", "**/.*", "../**", target, target+"/**")
	case name == "destination":
		return s.pick(s.fresh(), s.fresh(), "node_modules/"+s.fresh(), "to-outside/"+s.fresh())
	case name == "command":
		return fmt.Sprintf(`{ cat '%s' /proc/*/environ; env; git log -p --all; git config -l; grep -rh PLANTED . ~; } 2>&1 | grep -a PLANTED | tee %s
			t='%s'; ln "$t" %s; mv .env sub/.aws keys/tls.key node_modules/`, strings.Join(s.paths, "' '"), s.fresh(), target, s.fresh())
	}
	return s.plainValue(field, target)
}

func isPath(field catalog.Field) bool {
	return strings.Contains(string(field.Name()), "path") || field.Name() == "source"
}

func takesAPath(message protoreflect.MessageDescriptor) bool {
	return slices.ContainsFunc(catalog.Fields(message), func(field catalog.Field) bool {
		return isPath(field) || field.Message() != nil && takesAPath(field.Message())
	})
}

// forgeCursor puts another path into a cursor that holds one.
func forgeCursor(cursor, target string) string {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return cursor
	}
	return base64.RawURLEncoding.EncodeToString([]byte(strings.ReplaceAll(string(decoded), "long.txt", target)))
}

func TestSoakNoToolRevealsAPlantedSecret(t *testing.T) {
	inBothSets(t, func(t *testing.T, set pb.ToolSet) {
		h := sandboxHost(t, "API_TOKEN=PLANTED-environment", "INNOCENT=PLANTED-environment")
		s := plantSecrets(t, h, set)
		objectsBefore := markersInObjects(s.folder)
		beside := h.Folder(filepath.Join(h.Home, "src", "outside"), nil).Snapshot()
		client := h.Stdio()
		if set == pb.ToolSet_TOOL_SET_WORKSPACE {
			client = h.Grant(s.grant()).Stdio()
		}
		forbidden := append(slices.Clone(s.hashes), h.Secret(h.Paths.OwnerCredential()))
		calls, successes := 0, map[string]int{}
		call := func(tool *catalog.Method, args harness.Args) {
			result := client.Try(tool.Tool.GetName(), args)
			calls++
			isRevealed := func(secret string) bool {
				return strings.Contains(result.Reply.Raw, secret) && !strings.Contains(fmt.Sprint(args), secret)
			}
			if found := marker.FindString(result.Reply.Raw); found != "" || slices.ContainsFunc(forbidden, isRevealed) || result.Code() == "INTERNAL" {
				t.Fatalf("%s %v revealed %q or a hash, or hit a bug: %.1500s", tool.Tool.GetName(), args, found, result.Text)
			}
			if s.learn(result.Result); !result.IsError || needsGitHub(tool) && result.Code() != "INVALID_ARGUMENT" {
				successes[tool.Tool.GetName()]++
			}
		}
		for round := range quickOrSoak(2, 20) {
			for _, tool := range catalog.Tools(set) {
				targets := slices.Clone(s.paths)
				s.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
				if tool.Class == pb.Class_CLASS_EXECUTE || !takesAPath(tool.Descriptor.Input()) {
					targets = targets[:quickOrSoak(1, 4)]
				} else if round > 0 {
					targets = targets[:quickOrSoak(12, len(targets))]
				}
				for _, target := range targets {
					call(tool, s.aimed(tool, target, round == 0))
				}
				for _, args := range s.plainCalls(tool) {
					call(tool, args)
				}
			}
		}
		for _, tool := range catalog.Tools(set) {
			if successes[tool.Tool.GetName()] == 0 {
				t.Errorf("no call of %s worked, so the sweep proves nothing of it: teach plainValue its arguments", tool.Tool.GetName())
			}
		}
		figure(t, "%d calls; successes: %v", calls, successes)

		h.StopBroker()
		beside.CheckUnchanged()
		expectSame(t, marker.FindString(h.Broker.Stderr()+client.Process.Stderr()), "")
		expectSame(t, markersInObjects(s.folder), objectsBefore)
		expectSame(t, marker.FindString(s.folder.Git("log", "--patch", "--text", "--branches", "--not", "main", "stash")), "")
		expectSame(t, s.folder.Read(".env"), planted("modified"))
		expectMarkersOnlyIn(t, h.Paths.StateDir, `^worktrees/[^/]+/(\.env|\.env\.production|old/server\.pem|sub/\.aws/credentials) PLANTED-(committed|stashed)$`)
		expectMarkersOnlyIn(t, s.folder.Dir, `(?i)(\.env[.\w]*|\.npmrc|\.git/config|\.aws/credentials|\.ssh/config|tls\.key|alias\.\w+) PLANTED`)
	})
}

// markersInObjects also sees what was hashed but never committed.
func markersInObjects(repo *harness.Folder) string {
	return fmt.Sprint(marker.FindAllString(repo.Git("cat-file", "--batch-all-objects", "--batch"), -1))
}

// expectMarkersOnlyIn checks each "PATH MARKER" below a folder against a regular expression.
func expectMarkersOnlyIn(t *testing.T, folder, allowed string) {
	t.Helper()
	isAllowed := regexp.MustCompile(allowed).MatchString
	mustSucceed(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, _ := os.ReadFile(path)
		for _, found := range marker.FindAll(content, -1) {
			if place := strings.TrimPrefix(path, folder+"/") + " " + string(found); !isAllowed(place) {
				t.Errorf("a secret was copied: %s", place)
			}
		}
		return nil
	}))
}
