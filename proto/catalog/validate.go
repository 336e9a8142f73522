package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// InvalidArgument is the error for an argument that does not fit its tool's schema.
func InvalidArgument(format string, args ...any) *fault.Error {
	return fault.Invalid("INVALID_ARGUMENT", format, args...).Then("Check the tool's input schema and repeat the call.")
}

// Validate checks a request against its field options and fills in the defaults.
func Validate(request proto.Message, set pb.ToolSet) error {
	return validateMessage(request.ProtoReflect(), set, "")
}

func validateMessage(message protoreflect.Message, set pb.ToolSet, prefix string) error {
	if len(message.GetUnknown()) > 0 {
		return InvalidArgument("The request has an argument that this broker does not know.")
	}
	for _, field := range Fields(message.Descriptor()) {
		name := prefix + field.JSONName()
		switch {
		case message.Has(field.FieldDescriptor) && !field.IsArgumentIn(set):
			return InvalidArgument("Unknown argument %q: this server works on one folder.", name)
		case message.Has(field.FieldDescriptor):
			if err := validateField(field, message.Get(field.FieldDescriptor), set, name); err != nil {
				return err
			}
		case field.IsRequiredIn(set) && field.HasPresence():
			return InvalidArgument("%s is required.", name)
		case field.IsRequiredIn(set):
			return InvalidArgument("%s is required and may not be empty.", name)
		case field.Rules.GetDefault() != "":
			message.Set(field.FieldDescriptor, field.DefaultValue())
		}
	}
	return nil
}

// DefaultValue is what an absent argument stands for. It panics on a default
// that does not fit the field, which the catalogue's tests rule out.
func (f Field) DefaultValue() protoreflect.Value {
	text := f.Rules.GetDefault()
	if f.Kind() == protoreflect.StringKind {
		return protoreflect.ValueOfString(text)
	}
	if number, err := strconv.ParseInt(text, 10, 32); err == nil && f.Kind() == protoreflect.Int32Kind {
		return protoreflect.ValueOfInt32(int32(number))
	}
	panic(fmt.Sprintf("%s cannot default to %q", f.FullName(), text))
}

func validateField(field Field, value protoreflect.Value, set pb.ToolSet, name string) error {
	if field.IsList() {
		return validateList(field, value.List(), set, name)
	}
	switch field.Kind() {
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return checkBounds(field.Rules, value.Int(), name, "")
	case protoreflect.StringKind:
		if err := checkBounds(field.Rules, int64(utf8.RuneCountInString(value.String())), name, " characters"); err != nil {
			return err
		}
		return checkForm(field.Rules, value.String(), name)
	case protoreflect.MessageKind:
		if field.Rules.GetInline() {
			return validateMessage(value.Message(), set, "")
		}
		return validateMessage(value.Message(), set, name+".")
	default:
		return nil
	}
}

func validateList(field Field, list protoreflect.List, set pb.ToolSet, name string) error {
	err := checkBounds(field.Rules, int64(list.Len()), name, " items")
	for i := 0; err == nil && i < list.Len(); i++ {
		item := name + "[" + strconv.Itoa(i) + "]"
		if field.Kind() == protoreflect.MessageKind {
			err = validateMessage(list.Get(i).Message(), set, item+".")
		} else if field.Kind() == protoreflect.StringKind {
			err = checkForm(field.Rules, list.Get(i).String(), item)
		}
	}
	return err
}

func checkBounds(rules *pb.Field, size int64, name, unit string) error {
	switch {
	case rules == nil:
		return nil
	case rules.Min != nil && size < rules.GetMin():
		return InvalidArgument("%s is too small: %d%s, and the least is %d.", name, size, unit, rules.GetMin())
	case rules.Max != nil && size > rules.GetMax():
		return InvalidArgument("%s is too large: %d%s, and the most is %d.", name, size, unit, rules.GetMax())
	}
	return nil
}

var compiledPatterns sync.Map

func checkForm(rules *pb.Field, text, name string) error {
	if allowed := rules.GetOneOf(); len(allowed) > 0 && !slices.Contains(allowed, text) {
		return InvalidArgument("%s must be one of: %s.", name, strings.Join(allowed, ", ")).WithCode(rules.GetInvalidCode())
	}
	pattern := rules.GetPattern()
	if pattern == "" {
		return nil
	}
	compiled, ok := compiledPatterns.Load(pattern)
	if !ok {
		compiled, _ = compiledPatterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	if !compiled.(*regexp.Regexp).MatchString(text) {
		return InvalidArgument("%s must match %s.", name, pattern)
	}
	return nil
}
