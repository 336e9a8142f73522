package registry

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"devrunner/broker/internal/sensitive"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// decode returns the registry's JSON, refusing what two parsers could read differently.
func decode(stored []byte) ([]byte, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), stored)
	if err != nil {
		return nil, err
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(source))
	err = decoder.SkipValue()
	offset := decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the file is empty")
	} else if rest := bytes.TrimLeft(source[offset:], " \t\r\n"); err == nil && len(rest) > 0 {
		offset, err = int64(len(source)-len(rest)), errors.New("text after the closing brace")
	}
	if err != nil {
		return nil, fault.Conflict("CONFIG_JSON_PARSE_ERROR", "projects.json, line %d: %v.", lineAt(source, int(offset)), err).
			Then("The owner must mend the file. It is plain JSON, with no comments or trailing commas.")
	}
	return source, nil
}

func lineAt(source []byte, offset int) int {
	return 1 + bytes.Count(source[:min(offset, len(source))], []byte("\n"))
}

// parser keeps the first fault, so that reading a field needs no error check.
type parser struct {
	source []byte
	paths  endpoint.Paths
	err    error
}

func parse(source []byte, paths endpoint.Paths) (*Snapshot, error) {
	p := &parser{source: source, paths: paths}
	document := gjson.ParseBytes(source)
	snapshot := &Snapshot{paths: paths, explicit: map[string]Project{}}
	projects := document.Get("projects")
	if !projects.IsObject() {
		p.fail(projects, `"projects" must be an object`)
	}
	for name, entry := range projects.ForEach {
		snapshot.explicit[name.String()] = p.project(name.String(), entry)
	}
	snapshot.GitHub = GitHub{
		Enabled:       isTrue(document.Get("github.enabled")),
		Organizations: p.list(document.Get("github"), "allowedOrganizations"),
	}
	snapshot.workspaces, snapshot.workspaceProblems = p.workspaces(document.Get("trustedWorkspaces"))
	return snapshot, p.err
}

func (p *parser) fail(at gjson.Result, format string, args ...any) {
	if p.err == nil {
		p.err = fault.Conflict("CONFIG_INVALID", "Invalid projects registry: projects.json, line %d: %s.", lineAt(p.source, at.Index), fmt.Sprintf(format, args...)).
			Then("The owner must mend the file.")
	}
}

func isTrue(value gjson.Result) bool { return value.Type == gjson.True }

func (p *parser) project(name string, entry gjson.Result) Project {
	root := p.paths.Expand(entry.Get("root").Str)
	if root == "" {
		p.fail(entry, `project %q needs a "root"`, name)
	}
	project := Project{
		Name: name, ID: name, Root: root,
		Managed: isTrue(entry.Get("managedWorktree")),
		Source:  entry.Get("sourceProject").Str,
		Branch:  entry.Get("branch").Str,
		Grants: Grants{
			Write:             isTrue(entry.Get("write")),
			RunScripts:        isTrue(entry.Get("runScripts")),
			Commands:          isTrue(entry.Get("commands")),
			Loopback:          isTrue(entry.Get("loopback")),
			ProtectedBranches: p.list(entry, "protectedBranches"),
			SensitivePaths:    p.patterns(entry, "sensitivePaths"),
			AllowedPaths:      p.patterns(entry, "allowedPaths"),
			CopyIgnored:       p.patterns(entry, "copyIgnored"),
			DownloadHosts:     p.list(entry, "downloadHosts"),
			Scripts:           map[string]Approval{".": p.approval(entry)},
		},
	}
	for _, folder := range p.list(entry, "sandboxRead") {
		project.SandboxRead = append(project.SandboxRead, p.paths.Expand(folder))
	}
	for folder, approval := range entry.Get("packages").Map() {
		project.Scripts[path.Clean(folder)] = p.approval(approval)
	}
	return project
}

func (p *parser) approval(entry gjson.Result) Approval {
	approval := Approval{Allowed: p.list(entry, "allowedScripts"), Hashes: map[string]string{}}
	for script, hash := range entry.Get("scriptHashes").Map() {
		approval.Hashes[script] = strings.ToLower(hash.Str)
	}
	return approval
}

// list refuses a mistyped list: ignoring one could drop a protection.
func (p *parser) list(parent gjson.Result, key string) []string {
	value := parent.Get(key)
	var items []string
	for _, item := range value.Array() {
		if !value.IsArray() || item.Type != gjson.String {
			p.fail(value, "%q must be a list of strings", key)
		}
		items = append(items, item.Str)
	}
	return items
}

func (p *parser) patterns(parent gjson.Result, key string) []string {
	patterns := p.list(parent, key)
	for _, pattern := range patterns {
		if err := sensitive.CheckPattern(pattern); err != nil {
			p.fail(parent.Get(key), "in %q, %v", key, err)
		}
	}
	return patterns
}
