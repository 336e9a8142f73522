package tree

// Writer is a handle that may change a project's files.
type Writer struct{ *Root }

// AllowWrites upgrades a root. Only policy, and recovery of writes that policy allowed, call it.
func (r *Root) AllowWrites() *Writer { return &Writer{Root: r} }
