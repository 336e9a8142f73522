package catalog_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/proto/catalog"
)

// signature is a tool of a server that we replace. Each member reads
//
//	PATH[:TYPE][?][~][=DEFAULT][(LEAST-MOST)][{CHOICE|CHOICE}]
//
// A path steps into an object with "." and into a list's items with "[]". The type is b, i or o for boolean,
// integer or object, else string. "?" marks an optional input, as does a default, and "~" a nullable output.
type signature struct{ tool, inputs, outputs string }

const (
	modes   = "{READ_ONLY|READ_WRITE}"
	results = "maxResults:i=100(1-200)"
)

// devRunnerTools are those of Local MCP Dev Runner 2.1.0.
var devRunnerTools = []signature{
	{"list_projects", "", "projects[].name projects[].mode" + modes + ` projects[].managedWorktree:b projects[].sourceProject~ projects[].branch~
		projects[].source{explicit|workspace} projects[].workspace~`},
	{"project_info", "project", "project root mode" + modes + " managedWorktree:b sourceProject~ configuredBranch~ git.isGit:b git.topLevel~ git.branch~ git.detached:b"},
	{"list_directory", "project path=.", "project path entries[].name entries[].type{directory|file|symlink|other} truncated:b"},
	{"find_files", "project path=. nameContains? " + results, "project path results[].path results[].type{directory|file|other} truncated:b"},
	{"search_text", "project query path=. caseSensitive:b? " + results, "project query results[].path results[].line:i results[].column:i results[].preview truncated:b"},
	{"read_file", "project path", "project path content"},
	{"read_files", "project paths[](1-20)", "project files[].path files[].content"},
	{"file_info", "project path", "project path bytes:i sha256"},
	{"create_directory", "project path", "project path created:b"},
	{"create_file", "project path content", "project path created:b bytes:i sha256"},
	{"replace_text", "project path expectedSha256 oldText newText", "project path replaced:b previousSha256 sha256 bytes:i"},
	{"delete_file", "project path expectedSha256", "project path deleted:b"},
	{"git_status", "project", "project status"},
	{"git_diff", "project staged:b? path? baseRef? headRef?", "project diff excludedSensitiveFiles:i truncatedFiles:i"},
	{"git_log", "project limit:i=10(1-50) path?", "project log"},
	{"git_branch_list", "project", "project branches"},
	{"git_create_branch", "project branch baseRef=HEAD", "project branch baseRef created:b checkedOut:b"},
	{"git_worktree_create", "project branch baseRef=HEAD", "sourceProject project branch root mode created:b"},
	{"git_worktree_remove", "project", "project sourceProject branch~ removed:b branchRetained:b"},
	{"git_commit", "project message(1-2000)", "project branch~ commit output"},
	{"project_scripts", "project", `project packageManager~ scripts[] allowedScripts[] executionEnabled:b reason~ packageSha256~ deniedScripts[].script
		deniedScripts[].reasonCode deniedScripts[].category executionSupported:b killSwitchActive:b scriptHashes:o hashMatches:b sensitiveFilesInWorktree[]`},
	{"run_script", "project script expectedPackageSha256? network=none timeoutSeconds:i=120(1-600)", `project script packageManager packageSha256 scriptSha256
		network startedAt endedAt durationMs:i exitCode:i~ signal~ timedOut:b cancelled:b stdout stderr stdoutTruncated:b stderrTruncated:b decision reason~
		timeoutSeconds:i descendantsRemaining:b descendantState`},
	{"github_repository_info", "organization repository", "exists:b owner~ name~ visibility~ defaultBranch~ fork:b~ archived:b~ repositoryUrl~"},
	{"github_repository_create", "organization name visibility{public|private} description?(0-350)", `created:b status{CREATED|ALREADY_EXISTS} owner name
		visibility repositoryUrl cloneUrl defaultBranch~`},
}

// codeAgentTools are those of local-code-agent 0.1.0, which documents few of its outputs.
var codeAgentTools = []signature{
	{"read_file", "path offset:i? limit:i?", ""},
	{"write_file", "path content", ""},
	{"edit_file", "path old_text new_text dry_run:b?", ""},
	{"list_directory", "path=. recursive:b?", ""},
	{"search_files", "pattern path=. file_pattern=*", "results[].path results[].line:i results[].text"},
	{"file_stat", "path", "size:i mtime type"},
	{"tail_file", "path lines:i=100", ""},
	{"glob_files", "pattern path=.", "paths[]"},
	{"rename_file", "source destination", ""},
	{"copy_file", "source destination", ""},
	{"make_directory", "path", ""},
	{"delete_file", "path", ""},
	{"download_file", "path url", ""},
	{"run_command", "command timeout:i=30(1-3600)", ""},
	{"git_status", "", ""},
	{"git_diff", "", ""},
	{"git_log", "", ""},
	{"git_branch", "", ""},
	{"git_commit", "message", ""},
}

func TestSchemasKeepWhatTheReplacedServersPromised(t *testing.T) {
	const shared = " apply_changes undo job_output job_cancel git_show git_blame"
	for i, replaced := range []struct {
		tools   []signature
		further string
	}{
		{devRunnerTools, "write_file tail_file glob_files rename_file copy_file download_file run_command" + shared},
		{codeAgentTools, "read_files" + shared},
	} {
		set, want := sets[i], strings.Fields(replaced.further)
		for _, old := range replaced.tools {
			want = append(want, old.tool)
			t.Run(set.String()+"/"+old.tool, func(t *testing.T) {
				tool := toolNamed(t, set, old.tool)
				checkInputs(t, gjson.ParseBytes(tool.InputSchema(set)), old.inputs)
				for _, output := range strings.Fields(old.outputs) {
					if !checkMember(t, gjson.ParseBytes(tool.OutputSchema()), parseMember(t, output)) {
						t.Errorf("%s may be left out of a result", output)
					}
				}
			})
		}
		var got []string
		for _, tool := range catalog.Tools(set) {
			got = append(got, tool.Tool.GetName())
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%v lists\n%v, want\n%v", set, got, want)
		}
	}
}

// checkInputs also rules out a new argument that an old caller would have to give.
func checkInputs(t *testing.T, schema gjson.Result, inputs string) {
	required := 0
	for _, input := range strings.Fields(inputs) {
		want := parseMember(t, input)
		if checkMember(t, schema, want) == want.isOptional {
			t.Errorf("%s: it is required where it was optional, or the reverse", input)
		}
		if !want.isOptional {
			required++
		}
	}
	if got := schema.Get("required").Array(); len(got) != required {
		t.Errorf("it requires %v", got)
	}
}

type oldMember struct {
	path, kind, fallback, least, most, choices string
	isOptional, isNullable                     bool
}

var memberForm = regexp.MustCompile(`^([\w.\[\]]+)(?::([bio]))?(\?)?(~)?(?:=([^({]+))?(?:\((\d+)-(\d+)\))?(?:\{(.+)\})?$`)

func parseMember(t *testing.T, text string) oldMember {
	parts := memberForm.FindStringSubmatch(text)
	if parts == nil {
		t.Fatalf("%q is no member", text)
	}
	return oldMember{
		path: parts[1], kind: map[string]string{"": "string", "b": "boolean", "i": "integer", "o": "object"}[parts[2]],
		isOptional: parts[3]+parts[5] != "", isNullable: parts[4] != "", fallback: parts[5], least: parts[6], most: parts[7], choices: parts[8],
	}
}

func texts(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.Str)
	}
	return items
}

func checkMember(t *testing.T, schema gjson.Result, want oldMember) (isRequired bool) {
	isRequired = true
	var property gjson.Result
	for step := range strings.SplitSeq(want.path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		isRequired = isRequired && slices.Contains(texts(schema.Get("required")), name)
		property = schema.Get("properties." + name)
		if schema = property; isList {
			schema = property.Get("items")
		}
	}
	isNullable := schema.Get("anyOf.1.type").Str == "null"
	if isNullable {
		schema = schema.Get("anyOf.0")
	}
	// An absent lower bound admits all that the old one did.
	least := property.Get("[minimum,minLength,minItems].0")
	if schema.Get("type").Str != want.kind || isNullable != want.isNullable || property.Get("default").String() != want.fallback ||
		want.most != "" && (property.Get("[maximum,maxLength,maxItems].0").Raw != want.most || least.Exists() && least.Raw != want.least) ||
		want.choices != "" && strings.Join(texts(schema.Get("enum")), "|") != want.choices {
		t.Errorf("got %s, want %+v", property.Raw, want)
	}
	return isRequired
}
