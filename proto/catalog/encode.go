package catalog

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString[Text ~string | ~[]byte](json []byte, text Text) []byte {
	json, _ = jsontext.AppendQuote(json, text)
	return json
}

// Encoder turns responses into JSON. One pass gives both halves of a result, and reusing an Encoder reuses its memory.
type Encoder struct {
	compact  []byte
	indented []byte
	depth    int
}

// Encode returns a result's structured content, on one line, and its text,
// which is the same JSON indented by two spaces. Both last until the next call.
func (e *Encoder) Encode(tool *Method, response proto.Message) (structured, text []byte) {
	message := response.ProtoReflect()
	e.compact, e.indented = e.compact[:0], e.indented[:0]
	e.message(message)
	structured = e.compact
	if name := tool.Tool.GetTextField(); name != "" {
		field := message.Descriptor().Fields().ByName(protoreflect.Name(name))
		e.indented = e.indented[:0]
		if plain, ok := message.Get(field).Interface().(string); ok {
			e.indented = append(e.indented, plain...)
		} else {
			e.field(field, message.Get(field))
		}
	}
	return structured, e.indented
}

// Progress returns the text of a streamed message that reports progress rather than the result.
func Progress(response proto.Message) (text string, isProgress bool) {
	message := response.ProtoReflect()
	for _, field := range Fields(message.Descriptor()) {
		if field.Rules.GetProgress() && message.Has(field.FieldDescriptor) {
			return message.Get(field.FieldDescriptor).String(), true
		}
	}
	return "", false
}

func (e *Encoder) message(message protoreflect.Message) {
	e.open('{')
	for _, member := range membersOf(message.Descriptor()) {
		holder, isWritten := member.writtenIn(message)
		if !isWritten {
			continue
		}
		e.key(member.JSONName())
		if member.Rules.GetNullable() && member.HasPresence() && !holder.Has(member.FieldDescriptor) {
			e.both(append(e.compact, "null"...))
		} else {
			e.field(member.FieldDescriptor, holder.Get(member.FieldDescriptor))
		}
	}
	e.close('{', '}')
}

func (e *Encoder) field(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.IsMap():
		entries := map[string]protoreflect.Value{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = entry
		}
		e.open('{')
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			e.key(key)
			e.value(field.MapValue().Kind(), entries[key])
		}
		e.close('{', '}')
	case field.IsList():
		e.open('[')
		for i, list := 0, value.List(); i < list.Len(); i++ {
			e.item(i > 0)
			e.value(field.Kind(), list.Get(i))
		}
		e.close('[', ']')
	default:
		e.value(field.Kind(), value)
	}
}

func (e *Encoder) value(kind protoreflect.Kind, value protoreflect.Value) {
	switch kind {
	case protoreflect.MessageKind:
		e.message(value.Message())
	case protoreflect.StringKind:
		e.both(AppendString(e.compact, value.String()))
	case protoreflect.BoolKind:
		e.both(strconv.AppendBool(e.compact, value.Bool()))
	case protoreflect.DoubleKind:
		e.both(jsontext.AppendFloat(e.compact, value.Float(), 64))
	default:
		e.both(strconv.AppendInt(e.compact, value.Int(), 10))
	}
}

// both takes the compact form with a token appended, and copies that token to the indented form.
func (e *Encoder) both(extended []byte) {
	e.indented = append(e.indented, extended[len(e.compact):]...)
	e.compact = extended
}

func (e *Encoder) open(bracket byte) {
	e.both(append(e.compact, bracket))
	e.depth++
}

func (e *Encoder) close(opening, closing byte) {
	e.depth--
	if e.compact[len(e.compact)-1] != opening {
		e.item(false)
	}
	e.both(append(e.compact, closing))
}

func (e *Encoder) key(name string) {
	e.item(e.compact[len(e.compact)-1] != '{')
	e.both(append(AppendString(e.compact, name), ':'))
	e.indented = append(e.indented, ' ')
}

func (e *Encoder) item(afterAnother bool) {
	if afterAnother {
		e.both(append(e.compact, ','))
	}
	e.indented = append(e.indented, '\n')
	for range e.depth {
		e.indented = append(e.indented, "  "...)
	}
}
