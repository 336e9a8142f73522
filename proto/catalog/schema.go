package catalog

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "devrunner/proto/devrunner/v1"
)

// InputSchema returns the JSON Schema of a tool's arguments. Like OutputSchema,
// it keeps to what every client accepts: no references, no list-valued type and
// no combinator at the root.
func (m *Method) InputSchema(set pb.ToolSet) []byte {
	s := schema{isInput: true, set: set}
	s.out = append(s.out, '{')
	s.object(m.Descriptor.Input())
	return append(s.out, '}')
}

// OutputSchema returns the JSON Schema of a tool's structured result. It admits
// further fields, so that a client's cached tool list outlasts an upgrade.
func (m *Method) OutputSchema() []byte {
	var s schema
	s.out = append(s.out, '{')
	s.object(m.Descriptor.Output())
	return append(s.out, '}')
}

// schema writes JSON directly, because every frontend does so while a client waits for it to start.
type schema struct {
	out     []byte
	isInput bool
	set     pb.ToolSet
}

func (s *schema) key(name string) {
	if s.out[len(s.out)-1] != '{' {
		s.out = append(s.out, ',')
	}
	s.out = append(AppendString(s.out, name), ':')
}

func (s *schema) literal(name, json string) {
	s.key(name)
	s.out = append(s.out, json...)
}

func (s *schema) text(name, value string) {
	if value != "" {
		s.key(name)
		s.out = AppendString(s.out, value)
	}
}

func (s *schema) texts(name string, values []string) {
	if len(values) == 0 {
		return
	}
	s.literal(name, "[")
	for _, value := range values {
		s.out = append(AppendString(s.out, value), ',')
	}
	s.out[len(s.out)-1] = ']'
}

func (s *schema) nested(name string, fill func()) {
	s.literal(name, "{")
	fill()
	s.out = append(s.out, '}')
}

func (s *schema) object(message protoreflect.MessageDescriptor) {
	var required []string
	s.text("type", "object")
	s.nested("properties", func() {
		for _, member := range membersOf(message) {
			if s.isInput && !member.IsArgumentIn(s.set) {
				continue
			}
			if s.isInput && member.IsRequiredIn(s.set) || !s.isInput && member.isAlwaysWritten() {
				required = append(required, member.JSONName())
			}
			s.nested(member.JSONName(), func() { s.property(member.Field) })
		}
	})
	s.texts("required", required)
	if s.isInput {
		s.literal("additionalProperties", "false")
	}
}

func (s *schema) property(field Field) {
	switch {
	case field.IsMap():
		s.text("type", "object")
		s.nested("additionalProperties", func() { s.value(field.MapValue(), nil) })
	case field.IsList():
		s.text("type", "array")
		s.nested("items", func() { s.value(field, field.Rules) })
		s.bounds(field, "minItems", "maxItems")
	case field.Rules.GetNullable() && !s.isInput:
		s.literal("anyOf", "[{")
		s.value(field, field.Rules)
		s.out = append(s.out, `},{"type":"null"}]`...)
	case field.Kind() == protoreflect.StringKind:
		s.value(field, field.Rules)
		s.bounds(field, "minLength", "maxLength")
		s.text("default", field.Rules.GetDefault())
	default:
		s.value(field, field.Rules)
		s.bounds(field, "minimum", "maximum")
		if fallback := field.Rules.GetDefault(); fallback != "" {
			s.literal("default", fallback)
		}
	}
	s.text("description", field.Rules.GetDescription())
}

func (s *schema) value(field protoreflect.FieldDescriptor, rules *pb.Field) {
	if field.Kind() == protoreflect.MessageKind {
		s.object(field.Message())
		return
	}
	s.text("type", jsonType(field))
	s.texts("enum", rules.GetOneOf())
	s.text("pattern", rules.GetPattern())
}

func (s *schema) bounds(field Field, least, most string) {
	if field.Rules != nil && field.Rules.Min != nil {
		s.literal(least, strconv.FormatInt(field.Rules.GetMin(), 10))
	}
	if field.Rules != nil && field.Rules.Max != nil {
		s.literal(most, strconv.FormatInt(field.Rules.GetMax(), 10))
	}
}

// jsonType panics on a kind that tools may not use, which the catalogue's tests rule out.
func jsonType(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.StringKind:
		return "string"
	case protoreflect.BoolKind:
		return "boolean"
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return "integer"
	case protoreflect.DoubleKind:
		return "number"
	case protoreflect.MessageKind:
		return "object"
	}
	panic(fmt.Sprintf("%s: a tool's field is a string, bool, int32, int64, double or message", field.FullName()))
}
