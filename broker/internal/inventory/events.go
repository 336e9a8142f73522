package inventory

import "devrunner/broker/internal/sensitive"

// maxChangedNames bounds what is remembered of one folder between calls. Past it, every name counts as changed.
const maxChangedNames = 256

// changes is what the watcher has seen in one folder.
type changes struct {
	// folded holds folded names, since an event on a case-blind file system may spell a name otherwise than the listing.
	folded   map[string]struct{}
	allNames bool
	// listing says that names came or went.
	listing   bool
	watchLost bool
}

func (c *changes) add(name string) {
	switch {
	case c.allNames:
	case len(c.folded) >= maxChangedNames:
		c.folded, c.allNames = nil, true
	case c.folded == nil:
		c.folded = map[string]struct{}{sensitive.Fold(name): {}}
	default:
		c.folded[sensitive.Fold(name)] = struct{}{}
	}
}

func (c *changes) merge(other *changes) {
	for name := range other.folded {
		c.add(name)
	}
	c.allNames = c.allNames || other.allNames
	c.listing = c.listing || other.listing
	c.watchLost = c.watchLost || other.watchLost
}

func (c *changes) any() bool { return c.allNames || len(c.folded) > 0 }

func (c *changes) names(name string) bool {
	if len(c.folded) == 0 || c.allNames {
		return c.allNames
	}
	_, found := c.folded[sensitive.Fold(name)]
	return found
}
