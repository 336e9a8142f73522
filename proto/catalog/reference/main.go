// Command reference writes the tool reference from the catalogue.
package main

//go:generate go run . ../../../docs/tools.md

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

const (
	registry  = pb.ToolSet_TOOL_SET_REGISTRY
	workspace = pb.ToolSet_TOOL_SET_WORKSPACE
)

const introduction = `<!-- Generated from proto/devrunner/v1 by "make generate". Edit the protos, not this page. -->

# Tools

A frontend lists one of two sets. In the **registry** set a call names a ~project~. The [**workspace**](workspace.md) set works on one folder and has no such argument.

- An unknown argument is an error, and ~null~ counts as left out. Limits on a string count characters.
- A result is ~structuredContent~, with the same as JSON text. A field marked ~?~ may be absent.
- A failure is an ~isError~ result that reads ~CODE: cause~, then the next step.
- The class is what the broker enforces. The hints are MCP annotations, by which a client decides whether to ask its user first.

| Tool | Title | Sets | Class | Hints |
|---|---|---|---|---|
`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FILE")
	}
	tools := slices.Concat(catalog.Tools(registry), catalog.Tools(workspace))
	slices.SortFunc(tools, func(a, b *catalog.Method) int {
		return cmp.Or(cmp.Compare(a.Tool.GetName(), b.Tool.GetName()), cmp.Compare(a.Path, b.Path))
	})
	var index, sections page
	for _, tool := range slices.Compact(tools) {
		name := tool.Tool.GetName()
		index.row(fmt.Sprintf("[`%s`](#%s)", name, name), tool.Tool.GetTitle(), setsOf(tool), lowerName(tool.Class, "CLASS_"), hintsOf(tool))
		sections.tool(tool)
	}
	if err := os.WriteFile(os.Args[1], []byte(strings.ReplaceAll(introduction, "~", "`")+index.String()+sections.String()), 0o644); err != nil {
		log.Fatal(err)
	}
}

func lowerName(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

func setsOf(tool *catalog.Method) string {
	if len(tool.Tool.GetSets()) > 1 {
		return "both"
	}
	return lowerName(tool.Tool.GetSets()[0], "TOOL_SET_")
}

func hintsOf(tool *catalog.Method) string {
	hints := tool.Hints()
	return joinPresent(", ", when(hints.ReadOnly, "read-only"), when(hints.Destructive, "destructive"),
		when(hints.Idempotent && !hints.ReadOnly, "idempotent"), when(hints.OpenWorld, "open world"))
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// asText keeps a description, which is written for a model, from being read as Markdown.
var asText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "|", `\|`, "$", `\$`, "[", `\[`).Replace

type page struct{ strings.Builder }

func (p *page) row(cells ...string) { fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | ")) }

func (p *page) tool(tool *catalog.Method) {
	fmt.Fprintf(p, "\n## %s\n\n%s\n", tool.Tool.GetName(), asText(tool.Tool.GetDescription()))

	set := workspace
	if tool.In(registry) {
		set = registry
	}
	inWorkspace := membersOf(gjson.ParseBytes(tool.InputSchema(workspace)), "")
	for i, argument := range membersOf(gjson.ParseBytes(tool.InputSchema(set)), "") {
		if i == 0 {
			p.WriteString("\n| Argument | Type | Rules | Meaning |\n|---|---|---|---|\n")
		}
		need := when(argument.isRequired, "required")
		if tool.In(workspace) && need != "" && !slices.ContainsFunc(inWorkspace, func(m member) bool { return m.name == argument.name && m.isRequired }) {
			need += " in the registry set"
		}
		p.row("`"+argument.name+"`", typeOf(argument.schema), joinPresent("; ", need, rulesOf(argument.schema)), asText(argument.schema.Get("description").Str))
	}

	p.WriteString("\n| Result | Type | Meaning |\n|---|---|---|\n")
	for _, field := range membersOf(gjson.ParseBytes(tool.OutputSchema()), "") {
		p.row("`"+field.name+"`"+when(!field.isRequired, "?"), typeOf(field.schema), asText(field.schema.Get("description").Str))
	}
}

type member struct {
	name       string
	schema     gjson.Result
	isRequired bool
}

// membersOf flattens an object's schema, naming what is nested as in results[].path.
func membersOf(object gjson.Result, prefix string) (members []member) {
	required := object.Get("required").Array()
	for key, schema := range object.Get("properties").ForEach {
		name := prefix + key.Str
		members = append(members, member{name, schema, slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == key.Str })})
		members = slices.Concat(members, membersOf(schema, name+"."), membersOf(schema.Get("items"), name+"[]."))
	}
	return members
}

func typeOf(schema gjson.Result) string {
	var choices []string
	for _, choice := range schema.Get("enum").Array() {
		choices = append(choices, "`"+choice.Str+"`")
	}
	switch {
	case schema.Get("anyOf").Exists():
		return typeOf(schema.Get("anyOf.0")) + " or null"
	case schema.Get("items").Exists():
		return "list of " + typeOf(schema.Get("items"))
	}
	return cmp.Or(strings.Join(choices, ", "), schema.Get("type").Str)
}

func rulesOf(schema gjson.Result) string {
	rule := func(format, path string) string {
		value := schema.Get(path)
		return when(value.Exists(), fmt.Sprintf(format, value.String()))
	}
	return joinPresent("; ", rule("default `%s`", "default"), rule("at least %s", "[minimum,minLength,minItems].0"),
		rule("at most %s", "[maximum,maxLength,maxItems].0"), rule("matches `%s`", "pattern"))
}
