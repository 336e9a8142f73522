package catalog

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// member is a field as JSON shows it: those of an inline message count as its parent's.
type member struct {
	Field
	// through leads from the outer message to the one that holds the field.
	through []protoreflect.FieldDescriptor
}

var membersByMessage sync.Map

func membersOf(message protoreflect.MessageDescriptor) []member {
	if cached, ok := membersByMessage.Load(message); ok {
		return cached.([]member)
	}
	var members []member
	for _, field := range Fields(message) {
		switch {
		case field.Rules.GetProgress():
		case field.Rules.GetInline():
			for _, inner := range membersOf(field.Message()) {
				inner.through = slices.Concat([]protoreflect.FieldDescriptor{field.FieldDescriptor}, inner.through)
				members = append(members, inner)
			}
		default:
			members = append(members, member{Field: field})
		}
	}
	membersByMessage.Store(message, members)
	return members
}

// isAlwaysWritten reports whether every result has the member, if only as null.
func (m member) isAlwaysWritten() bool {
	return !slices.ContainsFunc(m.through, protoreflect.FieldDescriptor.HasOptionalKeyword) &&
		(!m.HasOptionalKeyword() || m.Rules.GetNullable())
}

// writtenIn returns the message that holds the member, or false if the result leaves it out.
func (m member) writtenIn(message protoreflect.Message) (protoreflect.Message, bool) {
	for _, step := range m.through {
		if step.HasOptionalKeyword() && !message.Has(step) {
			return nil, false
		}
		message = message.Get(step).Message()
	}
	return message, !m.HasOptionalKeyword() || m.Rules.GetNullable() || message.Has(m.FieldDescriptor)
}

// holderIn returns the message that holds the member, making it if need be.
func (m member) holderIn(message protoreflect.Message) protoreflect.Message {
	for _, step := range m.through {
		message = message.Mutable(step).Message()
	}
	return message
}
