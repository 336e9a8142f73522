package tree

// CheckFile refuses rel if a file there is sensitive, without touching the disk. It suits a file in git's history.
func (r *Root) CheckFile(rel string) error {
	if r.rule.Hides(rel, false) {
		return errSensitive(rel)
	}
	return nil
}
