package audit

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"devrunner/proto/catalog"
)

const (
	maxLoggedChars = 300
	maxLoggedItems = 50
)

// Arguments masks a request for the log. A string is kept only if its field
// asks for that, so a new field cannot leak content by oversight.
func Arguments(request protoreflect.Message) Fields {
	arguments := Fields{}
	for _, field := range catalog.Fields(request.Descriptor()) {
		if !request.Has(field.FieldDescriptor) || field.Name() == catalog.ProjectField {
			continue
		}
		value := request.Get(field.FieldDescriptor)
		if !field.IsList() {
			arguments[field.JSONName()] = mask(field, value)
			continue
		}
		var items []any
		for i := range min(value.List().Len(), maxLoggedItems) {
			items = append(items, mask(field, value.List().Get(i)))
		}
		if more := value.List().Len() - maxLoggedItems; more > 0 {
			items = append(items, fmt.Sprintf("[%d more]", more))
		}
		arguments[field.JSONName()] = items
	}
	return arguments
}

func mask(field catalog.Field, value protoreflect.Value) any {
	switch typed := value.Interface().(type) {
	case string:
		if field.Rules.GetAudit() {
			return Clip(typed)
		}
		return fmt.Sprintf("[%d bytes]", len(typed))
	case protoreflect.Message:
		return Arguments(typed)
	case bool, int32, int64:
		return typed
	default:
		return "[masked]"
	}
}

// Clip bounds a caller's text for the log.
func Clip(text string) string { return fmt.Sprintf("%.*s", maxLoggedChars, text) }
