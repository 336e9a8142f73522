package catalog_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

const (
	registry  = pb.ToolSet_TOOL_SET_REGISTRY
	workspace = pb.ToolSet_TOOL_SET_WORKSPACE
)

var sets = []pb.ToolSet{registry, workspace}

func forEachTool(t *testing.T, check func(t *testing.T, tool *catalog.Method, set pb.ToolSet)) {
	for _, set := range sets {
		for _, tool := range catalog.Tools(set) {
			t.Run(set.String()+"/"+tool.Tool.GetName(), func(t *testing.T) { check(t, tool, set) })
		}
	}
}

func toolNamed(t testing.TB, set pb.ToolSet, name string) *catalog.Method {
	t.Helper()
	tools := catalog.Tools(set)
	i := slices.IndexFunc(tools, func(tool *catalog.Method) bool { return tool.Tool.GetName() == name })
	if i < 0 {
		t.Fatalf("%v has no tool %s", set, name)
	}
	return tools[i]
}

// fieldsWithin returns the fields of a message and of all that it holds.
func fieldsWithin(message protoreflect.MessageDescriptor) (fields []catalog.Field) {
	for _, field := range catalog.Fields(message) {
		if fields = append(fields, field); field.Message() != nil && !field.IsMap() {
			fields = append(fields, fieldsWithin(field.Message())...)
		}
	}
	return fields
}

func compile(t testing.TB, schema []byte) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:schema", parse(t, schema)); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:schema")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

type fataler interface{ Fatalf(string, ...any) }

func parse(t fataler, json []byte) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(json)))
	if err != nil {
		t.Fatalf("%v: %s", err, json)
	}
	return value
}

func TestEveryRPCHasAClassThatFitsIt(t *testing.T) {
	for path, method := range catalog.Methods() {
		switch isTool := method.Tool != nil; {
		case method.Class == pb.Class_CLASS_UNSPECIFIED:
			t.Errorf("%s has no class", path)
		case isTool && (method.Class == pb.Class_CLASS_OPEN || method.Class == pb.Class_CLASS_OWNER):
			t.Errorf("%s is a tool, and may not be of %v", path, method.Class)
		case isTool && !slices.ContainsFunc(sets, method.In):
			t.Errorf("%s is a tool of no set", path)
		case method.Descriptor.IsStreamingClient():
			t.Errorf("%s streams requests, which nothing validates", path)
		}
	}
}

func TestEachSetIsSmallAndItsNamesAreUnique(t *testing.T) {
	const mostTools, mostBytes = 40, 32_000
	for _, set := range sets {
		tools, size, seen := catalog.Tools(set), 0, map[string]bool{}
		for _, method := range tools {
			tool := method.Tool
			size += len(tool.GetName()) + len(tool.GetDescription()) + len(method.InputSchema(set))
			for _, text := range []string{tool.GetName(), tool.GetTitle(), tool.GetDescription()} {
				if text == "" || seen[text] {
					t.Errorf("%s: %q is empty, or another tool of %v has it too", method.Path, text, set)
				}
				seen[text] = true
			}
			if !regexp.MustCompile(`^[a-z][a-z_]{0,63}$`).MatchString(tool.GetName()) {
				t.Errorf("%q is no portable name", tool.GetName())
			}
		}
		t.Logf("%v: %d tools in %d bytes", set, len(tools), size)
		if len(tools) > mostTools || size >= mostBytes {
			t.Errorf("%v is over %d tools or %d bytes", set, mostTools, mostBytes)
		}
	}
}

func TestDescriptionsNameOnlyToolsOfTheirSet(t *testing.T) {
	snakeCase := regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`)
	isIn := func(set pb.ToolSet, name string) bool {
		return slices.ContainsFunc(catalog.Tools(set), func(tool *catalog.Method) bool { return tool.Tool.GetName() == name })
	}
	forEachTool(t, func(t *testing.T, tool *catalog.Method, set pb.ToolSet) {
		for _, name := range snakeCase.FindAllString(tool.Tool.GetDescription()+string(tool.InputSchema(set))+string(tool.OutputSchema()), -1) {
			if !isIn(set, name) && (isIn(registry, name) || isIn(workspace, name)) {
				t.Errorf("it sends the model to %s, which this set lacks", name)
			}
		}
	})
}

func TestRulesFitTheirFields(t *testing.T) {
	for _, method := range catalog.Methods() {
		for _, field := range fieldsWithin(method.Descriptor.Input()) {
			rules, isString := field.Rules, field.Kind() == protoreflect.StringKind
			if _, err := regexp.Compile(rules.GetPattern()); err != nil || !isString && (rules.GetPattern() != "" || len(rules.GetOneOf()) > 0) {
				t.Errorf("%s: its pattern or its choices do not fit it", field.FullName())
			}
			if rules != nil && rules.Max != nil && rules.GetMin() > rules.GetMax() {
				t.Errorf("%s: no value is within its bounds", field.FullName())
			}
			if method.Tool != nil && (field.IsMap() || field.Kind() == protoreflect.DoubleKind) {
				t.Errorf("%s: the decoder takes no maps and no fractions", field.FullName())
			}
			if rules.GetDefault() != "" && (!field.DefaultValue().IsValid() || rules.GetRequired() || !isString && !field.HasPresence()) {
				t.Errorf("%s has a default, so it may not be required, and a number must be optional to tell 0 from absent", field.FullName())
			}
		}
	}
	forEachTool(t, func(t *testing.T, tool *catalog.Method, _ pb.ToolSet) {
		output := tool.Descriptor.Output()
		if name := tool.Tool.GetTextField(); name != "" && output.Fields().ByName(protoreflect.Name(name)) == nil {
			t.Errorf("its text field %s does not exist", name)
		}
		for _, field := range fieldsWithin(output) {
			if field.Rules.GetNullable() && !field.HasPresence() {
				t.Errorf("%s is nullable, but never unset", field.FullName())
			}
		}
	})
}

func TestSchemasArePortableAndTheirDefaultsFit(t *testing.T) {
	forEachTool(t, func(t *testing.T, tool *catalog.Method, set pb.ToolSet) {
		input, output := gjson.ParseBytes(tool.InputSchema(set)), gjson.ParseBytes(tool.OutputSchema())
		for _, root := range []gjson.Result{input, output} {
			compile(t, []byte(root.Raw))
			if root.Get("type").Str != "object" || root.Get("anyOf").Exists() {
				t.Errorf("the root is no plain object: %s", root.Raw)
			}
			checkPortable(t, root)
		}
		if input.Get("additionalProperties").Raw != "false" || strings.Contains(input.Raw, `"anyOf"`) {
			t.Errorf("the input admits unknown arguments, or has alternatives: %s", input.Raw)
		}
		if set == workspace && input.Get("properties.project").Exists() {
			t.Error("the workspace set names a project")
		}
	})
}

var portableKeywords = strings.Fields(`type description properties required additionalProperties items anyOf enum pattern default
	minimum maximum minLength maxLength minItems maxItems`)

func checkPortable(t *testing.T, schema gjson.Result) {
	for keyword := range schema.ForEach {
		if !slices.Contains(portableKeywords, keyword.Str) {
			t.Errorf("not every client knows %s", keyword)
		}
	}
	if schema.Get("type").Type != gjson.String && !schema.Get("anyOf").Exists() {
		t.Errorf("it has no single type: %s", schema.Raw)
	}
	if fallback := schema.Get("default"); fallback.Exists() {
		if err := compile(t, []byte(schema.Raw)).Validate(parse(t, []byte(fallback.Raw))); err != nil {
			t.Errorf("the default does not fit: %v", err)
		}
	}
	seen := map[string]bool{}
	for name, property := range schema.Get("properties").ForEach {
		if seen[name.Str] {
			t.Errorf("%s is there twice, through an inline message", name)
		}
		seen[name.Str] = true
		checkPortable(t, property)
	}
	for _, inner := range append(schema.Get("anyOf").Array(), schema.Get("items"), schema.Get("additionalProperties")) {
		if inner.IsObject() {
			checkPortable(t, inner)
		}
	}
}

// The hints decide whether a client asks its user, so a new tool must be entered here by what it really does.
func TestHintsAreTruthful(t *testing.T) {
	var (
		reads = strings.Fields(`list_projects project_info list_directory find_files glob_files search_text search_files read_file read_files tail_file
			file_info file_stat git_status git_diff git_log git_branch_list git_branch git_show git_blame project_scripts job_output github_repository_info`)
		destroys = strings.Fields(`write_file replace_text edit_file delete_file rename_file apply_changes undo git_worktree_remove run_script run_command`)
		// A second, equal call of these changes nothing more, if only because it is refused.
		settles    = strings.Fields(`create_directory make_directory create_file write_file replace_text delete_file rename_file copy_file job_cancel github_repository_create`)
		reachesOut = strings.Fields(`download_file github_repository_info github_repository_create`)
	)
	forEachTool(t, func(t *testing.T, tool *catalog.Method, _ pb.ToolSet) {
		in := func(names []string) bool { return slices.Contains(names, tool.Tool.GetName()) }
		want := catalog.Hints{ReadOnly: in(reads), Destructive: in(destroys), Idempotent: in(reads) || in(settles), OpenWorld: in(reachesOut)}
		if tool.Hints() != want {
			t.Errorf("got %+v, want %+v", tool.Hints(), want)
		}
		if tool.Tool.GetOnlyReads() && tool.Class != pb.Class_CLASS_NETWORK {
			t.Errorf("only_reads would pass off a tool of %v as harmless", tool.Class)
		}
	})
}
