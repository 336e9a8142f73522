package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

func TestRegistryCommandsTakeEffectOnTheNextCall(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	client := h.Stdio()
	client.Fail("list_projects", harness.Args{}, "CONFIG_NOT_FOUND", "devrunner add")
	expectSame(t, h.Owner("init"), "INIT_RESULT=CREATED\nCONFIG_PATH="+h.Paths.Registry()+"\n")
	if again := h.TryOwner("init"); again.Code != 1 || !strings.Contains(again.Stderr, "CONFIG_ALREADY_EXISTS") {
		t.Fatalf("%+v", again)
	}
	expectSame(t, client.Call("list_projects", harness.Args{}).Text, "[]")

	app := h.Repo("app", harness.Files{"a.txt": "a", "test.pem": "fixture"})
	h.Repo("group/lib", harness.Files{"a.txt": "lib"})
	link := filepath.Join(h.Dir, "link")
	mustSucceed(t, os.Symlink(app.Dir, link))
	h.Owner("add", link)
	h.Owner("add", "~/src", "--discover")
	expectSame(t, client.Call("list_projects", harness.Args{}).Get("projects.#.[name,mode,source,workspace]").Raw,
		`[["app","READ_ONLY","explicit",null],["lib","READ_ONLY","workspace","src"]]`)
	expectSame(t, client.Call("read_file", harness.Args{"project": "src/group/lib", "path": "a.txt"}).Str("content"), "lib")
	h.Owner("allow", "lib", "commands")
	expectSame(t, client.Call("project_info", harness.Args{"project": "src/group/lib"}).Bool("permissions.commands"), true)

	client.Fail("read_file", inApp(harness.Args{"path": "test.pem"}), "devrunner allow")
	h.Owner("allow", "app", "path", "test.pem")
	client.Call("read_file", inApp(harness.Args{"path": "test.pem"}))
	h.Owner("remove", "src")
	h.Owner("remove", "app")
	client.Fail("read_file", inApp(harness.Args{"path": "a.txt"}), "Unknown project: app")
	expectSame(t, gjson.Get(h.Owner("list", "--json"), "projects.#.name").Raw, `["lib"]`)
	if broad := h.TryOwner("add", h.Home); broad.Code != 1 || !strings.Contains(broad.Stderr, "ROOT_FORBIDDEN") {
		t.Fatalf("%+v", broad)
	}

	config := h.Folder(h.Paths.ConfigDir, harness.Files{"projects.json": fmt.Sprintf("\uFEFF{\r\n\"projects\": {\"app\": {\"root\": %q}, \"unset\": {\"root\": \".\"}}}", link)})
	client.Fail("project_info", harness.Args{"project": "unset"}, "ROOT_NOT_ABSOLUTE")
	expectSame(t, client.Call("read_file", inApp(harness.Args{"path": "a.txt"})).Str("content"), "a")
	config.Write(harness.Files{"projects.json": "{\n\"projects\": {,}}"})
	client.Fail("read_file", inApp(harness.Args{"path": "a.txt"}), "CONFIG_JSON_PARSE_ERROR", "line 2")
}

func TestTheExampleRegistryLoads(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	example, err := os.ReadFile(filepath.Join(harness.SourceRoot(t), "deploy", "projects.example.json"))
	mustSucceed(t, err)
	h.Repo("shop", harness.Files{"a.txt": "a"})
	h.Folder(h.Paths.ConfigDir, harness.Files{"projects.json": string(example)})
	expectSame(t, h.Stdio().Call("project_info", harness.Args{"project": "shop"}).Get("permissions.[scripts,commands,sensitivePaths]|@ugly").Raw,
		`[["test"],true,["*.sqlite","config/production"]]`)
}

func TestTheBrokersOwnFilesAreOutOfReachUnderARoot(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	dotfiles := h.Folder("dotfiles", harness.Files{"config/projects.json": `{"projects": {}}`, "vimrc": ""})
	mustSucceed(t, os.MkdirAll(filepath.Dir(h.Paths.ConfigDir), 0o700))
	mustSucceed(t, os.Symlink(dotfiles.Path("config"), h.Paths.ConfigDir))
	h.StartBroker()
	h.Owner("add", dotfiles.Dir, "--name", "app")
	h.Owner("allow", "app", "write")
	h.Owner("allow", "app", "path", "**")
	client := h.Stdio()
	client.Fail("read_file", inApp(harness.Args{"path": "config/projects.json"}), "Sensitive path is blocked")
	client.Fail("create_file", inApp(harness.Args{"path": "CONFIG/new", "content": ""}), "Sensitive path is blocked")
	client.Fail("rename_file", inApp(harness.Args{"source": "config", "destination": "open"}), "Sensitive path is blocked")
	expectSame(t, fmt.Sprint(client.Call("list_directory", inApp(harness.Args{})).Strs("entries.#.name")), "[vimrc]")
}
