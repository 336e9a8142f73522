package harness

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// Result is a tool's answer. Its embedded value is the structured content, which Get reads by gjson path.
type Result struct {
	gjson.Result
	// IsError is also true if the protocol or the transport failed.
	IsError bool
	Text    string
	// Reply is the whole JSON-RPC message.
	Reply gjson.Result
	// Elapsed runs from sending the request to having read the reply, unparsed.
	Elapsed time.Duration
}

func newResult(reply string, elapsed time.Duration) Result {
	result := Result{Reply: gjson.Parse(reply), Elapsed: elapsed}
	body := result.Reply.Get("result")
	if !body.Exists() {
		result.IsError, result.Text = true, result.Reply.Get("error").Raw
		return result
	}
	result.Result, result.IsError, result.Text = body.Get("structuredContent"), body.Get("isError").Bool(), body.Get("content.0.text").Str
	return result
}

// Str returns the string at a path.
func (r Result) Str(path string) string { return r.Get(path).String() }

// Int returns the number at a path.
func (r Result) Int(path string) int { return int(r.Get(path).Int()) }

// Bool returns the boolean at a path.
func (r Result) Bool(path string) bool { return r.Get(path).Bool() }

// Strs returns the strings at a path such as "entries.#.name".
func (r Result) Strs(path string) []string {
	var texts []string
	for _, item := range r.Get(path).Array() {
		texts = append(texts, item.String())
	}
	return texts
}

var errorForm = regexp.MustCompile(`^([A-Z][A-Z0-9_]+): \S`)

// Code returns an error's stable code, or "".
func (r Result) Code() string {
	if match := errorForm.FindStringSubmatch(r.Text); r.IsError && match != nil {
		return match[1]
	}
	return ""
}

// check holds a result to what every result promises.
func (c *Client) check(tool string, result Result) {
	c.t.Helper()
	if result.IsError {
		if result.Reply.Get("result").Exists() && (result.Code() == "" || result.Exists()) {
			c.t.Errorf("%s: an error is text alone, as CODE: cause, not %.2000s", tool, result.Reply.Raw)
		}
		return
	}
	structured, err := jsonschema.UnmarshalJSON(strings.NewReader(result.Raw))
	if err == nil {
		err = c.schemas.validate(c, tool, structured)
	}
	if err != nil {
		c.t.Errorf("%s: the result does not fit the output schema: %v\n%.2000s", tool, err, result.Raw)
	}
	if !textAgrees(result, structured) {
		c.t.Errorf("%s: the text is neither the structured content nor one of its fields:\n%.2000s\n%.2000s", tool, result.Text, result.Raw)
	}
}

func textAgrees(result Result, structured any) bool {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(result.Raw), "", "  ") == nil && indented.String() == result.Text {
		return true
	}
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(result.Text))
	fields, _ := structured.(map[string]any)
	for _, field := range fields {
		if field == result.Text || err == nil && reflect.DeepEqual(field, parsed) {
			return true
		}
	}
	return false
}

// schemas are the output schemas as the server itself lists them.
type schemas struct {
	once   sync.Once
	listed map[string]gjson.Result
}

// compiledSchemas is shared by all clients, which mostly list the same schemas.
var compiledSchemas sync.Map

func (s *schemas) validate(c *Client, tool string, structured any) error {
	s.once.Do(func() { s.listed = c.Tools() })
	text := s.listed[tool].Get("outputSchema").Raw
	schema, ok := compiledSchemas.Load(text)
	if !ok {
		compiled, err := CompileSchema(text)
		if err != nil {
			return err
		}
		schema, _ = compiledSchemas.LoadOrStore(text, compiled)
	}
	return schema.(*jsonschema.Schema).Validate(structured)
}

// CompileSchema compiles a JSON Schema, which must itself be valid.
func CompileSchema(text string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:schema", document); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:schema")
}
