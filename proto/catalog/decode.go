package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "devrunner/proto/devrunner/v1"
)

// maxItems bounds a list that has no limit of its own: a few bytes of JSON make a far larger message.
const maxItems = 10_000

// NewRequest returns an empty request of the RPC.
func (m *Method) NewRequest() proto.Message { return newMessage(m.Descriptor.Input()) }

// NewResponse returns an empty response of the RPC.
func (m *Method) NewResponse() proto.Message { return newMessage(m.Descriptor.Output()) }

func newMessage(descriptor protoreflect.MessageDescriptor) proto.Message {
	generated, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	if err != nil {
		panic(err)
	}
	return generated.New().Interface()
}

// Decode turns a call's JSON arguments into the tool's request. It checks names
// and types, and leaves the rest to Validate. A null counts as left out. Its
// errors never quote a value, which may be a secret or a file's content.
func (m *Method) Decode(arguments []byte, set pb.ToolSet) (proto.Message, error) {
	if trimmed := bytes.TrimSpace(arguments); len(trimmed) == 0 || string(trimmed) == "null" {
		arguments = []byte("{}")
	}
	d := decoder{Decoder: jsontext.NewDecoder(bytes.NewBuffer(arguments)), set: set}
	request := m.NewRequest()
	if err := d.object(request.ProtoReflect(), ""); err != nil {
		return nil, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, malformed("", err)
	}
	return request, nil
}

type decoder struct {
	*jsontext.Decoder
	set pb.ToolSet
}

// nameOf is what an error calls the value at a path such as changes[2].path.
func nameOf(path string) string { return cmp.Or(path, "arguments") }

func malformed(path string, cause error) error {
	if errors.Is(cause, jsontext.ErrDuplicateName) {
		return fmt.Errorf("A name is given twice in %s.", nameOf(path))
	}
	return fmt.Errorf("%s is not valid JSON in UTF-8; a lone surrogate such as \\ud800 is not either.", nameOf(path))
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "a boolean", 'f': "a boolean", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

// read takes the next token, which must be of one of the kinds.
func (d decoder) read(path, wanted string, kinds ...jsontext.Kind) (jsontext.Token, error) {
	token, err := d.ReadToken()
	if err != nil {
		return token, malformed(path, err)
	}
	if !slices.Contains(kinds, token.Kind()) {
		return token, fmt.Errorf("%s must be %s, not %s.", nameOf(path), wanted, kindNames[token.Kind()])
	}
	return token, nil
}

func (d decoder) object(message protoreflect.Message, path string) error {
	if _, err := d.read(path, "an object", '{'); err != nil {
		return err
	}
	members := membersOf(message.Descriptor())
	// Validate checks an inline message, and fills in its defaults, only if it is there.
	for _, member := range members {
		member.holderIn(message)
	}
	for {
		token, err := d.read(path, "an object", '"', '}')
		if err != nil || token.Kind() == '}' {
			return err
		}
		name := token.String()
		i := slices.IndexFunc(members, func(m member) bool { return m.JSONName() == name && m.IsArgumentIn(d.set) })
		if i < 0 {
			return d.unknown(name, members, path)
		}
		if path != "" {
			name = path + "." + name
		}
		if err := d.field(members[i].holderIn(message), members[i].Field, name); err != nil {
			return err
		}
	}
}

func (d decoder) unknown(name string, members []member, path string) error {
	var known []string
	for _, member := range members {
		if member.IsArgumentIn(d.set) {
			known = append(known, member.JSONName())
		}
	}
	problem := fmt.Sprintf("Unknown argument %.60q", name)
	if path != "" {
		problem += " in " + path
	}
	if len(known) == 0 {
		return errors.New(problem + ". This tool takes none.")
	}
	if nearest := Nearest(name, known); nearest != "" {
		return fmt.Errorf("%s. Did you mean %q? Valid: %s.", problem, nearest, strings.Join(known, ", "))
	}
	return fmt.Errorf("%s. Valid: %s.", problem, strings.Join(known, ", "))
}

func (d decoder) field(message protoreflect.Message, field Field, path string) error {
	switch {
	case d.PeekKind() == 'n':
		_, err := d.read(path, "null", 'n')
		return err
	case field.IsList():
		return d.list(message.Mutable(field.FieldDescriptor).List(), field, path)
	case field.Kind() == protoreflect.MessageKind:
		return d.object(message.Mutable(field.FieldDescriptor).Message(), path)
	}
	value, err := d.scalar(field, path)
	if err == nil {
		message.Set(field.FieldDescriptor, value)
	}
	return err
}

func (d decoder) list(list protoreflect.List, field Field, path string) error {
	if _, err := d.read(path, "an array", '['); err != nil {
		return err
	}
	most := cmp.Or(int(field.Rules.GetMax()), maxItems)
	for d.PeekKind() != ']' {
		if list.Len() == most {
			return fmt.Errorf("%s is too large: it has more items, and the most is %d.", path, most)
		}
		var err error
		item, itemPath := list.NewElement(), path+"["+strconv.Itoa(list.Len())+"]"
		if field.Kind() == protoreflect.MessageKind {
			err = d.object(item.Message(), itemPath)
		} else {
			item, err = d.scalar(field, itemPath)
		}
		if err != nil {
			return err
		}
		list.Append(item)
	}
	_, err := d.read(path, "an array", ']')
	return err
}

func (d decoder) scalar(field Field, path string) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		token, err := d.read(path, "a string", '"')
		return protoreflect.ValueOfString(token.String()), err
	case protoreflect.BoolKind:
		token, err := d.read(path, "true or false", 't', 'f')
		return protoreflect.ValueOfBool(token.Kind() == 't'), err
	case protoreflect.Int32Kind:
		number, err := d.integer(path, math.MaxInt32)
		return protoreflect.ValueOfInt32(int32(number)), err
	default:
		number, err := d.integer(path, 1<<53-1)
		return protoreflect.ValueOfInt64(number), err
	}
}

// integer also takes 5.0 and 1e3, as JSON Schema does.
func (d decoder) integer(path string, most int64) (int64, error) {
	token, err := d.read(path, "an integer", '0')
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseFloat(token.String(), 64)
	if err != nil || math.Abs(number) > float64(most) {
		return 0, fmt.Errorf("%s is out of range.", path)
	}
	if number != math.Trunc(number) {
		return 0, fmt.Errorf("%s must be an integer, not a fraction.", path)
	}
	return int64(number), nil
}
