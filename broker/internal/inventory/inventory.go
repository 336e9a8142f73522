// Package inventory knows which files each project has and which have changed.
package inventory

import "go.uber.org/zap"

// Cache holds the inventory of each root in use.
type Cache struct{ log *zap.Logger }

// New returns an empty cache.
func New(log *zap.Logger) *Cache { return &Cache{log: log} }

// Close stops all watching.
func (c *Cache) Close() {}
