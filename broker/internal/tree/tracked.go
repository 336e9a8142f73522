package tree

// CheckFile refuses rel if a file there is sensitive, without touching the disk. It suits a file in git's history.
func (r *Root) CheckFile(rel string) error {
	if r.rule.Hides(rel, false) {
		return errSensitive(rel)
	}
	return nil
}

// LstatAny is Lstat for a path that may be sensitive, so that a change to it can be counted.
func (r *Root) LstatAny(rel string) (Info, error) {
	info, err := r.lstat(rel)
	return info, Explain(err, rel)
}

// LooksLike reports whether a reader would take one name for the other.
func LooksLike(name, other string) bool { return appearance(name) == appearance(other) }
