package catalog_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

func TestResponsesBecomeJSON(t *testing.T) {
	// One encoder serves them all, as in the frontend.
	var encoder catalog.Encoder
	for _, c := range []struct {
		tool             string
		response         proto.Message
		structured, text string
	}{
		{
			tool:       "read_file",
			response:   &pb.ReadFileResponse{Page: &pb.FilePage{Content: "<\"\\\n\x00\xff>", Bytes: 1 << 40, Form: &pb.TextForm{ByteOrderMark: new(false)}}},
			structured: `{"project":"","path":"","content":"<\"\\\n\u0000` + "\uFFFD" + `>","sha256":"","bytes":1099511627776,"byteOrderMark":false}`,
		},
		{
			tool:       "git_branch_list",
			response:   &pb.GitBranchListResponse{},
			structured: `{"project":"","branches":"","current":null,"entries":[]}`,
			text:       "{\n  \"project\": \"\",\n  \"branches\": \"\",\n  \"current\": null,\n  \"entries\": []\n}",
		},
		{tool: "list_projects", response: &pb.ListProjectsResponse{}, structured: `{"projects":[]}`, text: "[]"},
	} {
		structured, text := encoder.Encode(toolNamed(t, registry, c.tool), c.response)
		if string(structured) != c.structured || c.text != "" && string(text) != c.text {
			t.Errorf("%s: got\n%s\n%s", c.tool, structured, text)
		}
	}
}

func TestProgressIsToldFromAResult(t *testing.T) {
	if text, isProgress := catalog.Progress(&pb.RunCommandResponse{Progress: "building"}); text != "building" || !isProgress {
		t.Errorf("got %q, %v", text, isProgress)
	}
	if _, isProgress := catalog.Progress(&pb.RunCommandResponse{Run: &pb.RunResult{Stdout: "done"}}); isProgress {
		t.Error("a result was taken for progress")
	}
}

// FuzzEncode fills every tool's response at random. The result must fit the output schema, and its text say the same.
func FuzzEncode(f *testing.F) {
	for seed, text := range []string{"", "plain", "{", "[", "\"\\\r\n\t\x00\x7f", "\xff\xc3", "é😀\u2028"} {
		f.Add(uint64(seed), text)
	}
	validators := map[*catalog.Method]func(any) error{}
	for _, method := range catalog.Methods() {
		if method.Tool != nil {
			validators[method] = compile(f, method.OutputSchema()).Validate
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64, sample string) {
		var encoder catalog.Encoder
		var decoded string
		if err := json.Unmarshal(catalog.AppendString(nil, sample), &decoded); err != nil || decoded != string([]rune(sample)) {
			t.Fatalf("%q came back as %q, %v", sample, decoded, err)
		}
		for tool, validate := range validators {
			response := tool.NewResponse()
			filler{rand.New(rand.NewPCG(seed, 0)), sample}.message(response.ProtoReflect())
			structured, text := encoder.Encode(tool, response)
			if err := validate(parse(t, structured)); err != nil || bytes.ContainsRune(structured, '\n') {
				t.Fatalf("%s: %v\n%s", tool.Path, err, structured)
			}
			var indented bytes.Buffer
			if err := json.Indent(&indented, structured, "", "  "); err != nil || tool.Tool.GetTextField() == "" && !bytes.Equal(text, indented.Bytes()) {
				t.Fatalf("%s: the text is not the structured content, indented:\n%s\n%s", tool.Path, text, structured)
			}
		}
	})
}

type filler struct {
	*rand.Rand
	text string
}

func (f filler) message(message protoreflect.Message) {
	for _, field := range catalog.Fields(message.Descriptor()) {
		switch {
		case field.HasOptionalKeyword() && f.IntN(2) == 0:
		case field.IsMap():
			message.Mutable(field.FieldDescriptor).Map().Set(protoreflect.ValueOfString(f.text).MapKey(), protoreflect.ValueOfString(f.text))
		case field.IsList():
			list := message.Mutable(field.FieldDescriptor).List()
			for range f.IntN(3) {
				list.Append(f.value(field, list.NewElement()))
			}
		default:
			message.Set(field.FieldDescriptor, f.value(field, message.NewField(field.FieldDescriptor)))
		}
	}
}

func (f filler) value(field catalog.Field, empty protoreflect.Value) protoreflect.Value {
	if choices := field.Rules.GetOneOf(); len(choices) > 0 {
		return protoreflect.ValueOfString(choices[f.IntN(len(choices))])
	}
	if field.Kind() == protoreflect.MessageKind {
		f.message(empty.Message())
		return empty
	}
	return protoreflect.ValueOf(map[protoreflect.Kind]any{
		protoreflect.StringKind: f.text, protoreflect.BoolKind: f.IntN(2) == 0, protoreflect.DoubleKind: f.NormFloat64(),
		protoreflect.Int32Kind: int32(f.Uint32()), protoreflect.Int64Kind: f.Int64(),
	}[field.Kind()])
}
