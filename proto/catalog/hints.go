package catalog

import pb "devrunner/proto/devrunner/v1"

// Hints are a tool's MCP annotations, by which a client decides whether to ask its user first.
type Hints struct {
	ReadOnly    bool
	Destructive bool
	Idempotent  bool
	OpenWorld   bool
}

// Hints derives the annotations from the class that the broker enforces.
func (m *Method) Hints() Hints {
	return Hints{
		ReadOnly:    m.ReadOnly(),
		Destructive: m.Tool.GetDestructive(),
		Idempotent:  m.ReadOnly() || m.Tool.GetIdempotent(),
		OpenWorld:   m.Class == pb.Class_CLASS_NETWORK,
	}
}
