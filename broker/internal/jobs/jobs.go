// Package jobs runs work that may outlast the call that asked for it.
package jobs

import "go.uber.org/zap"

// Manager holds the broker's jobs.
type Manager struct{}

// New returns a manager with no job.
func New(*zap.Logger) *Manager { return &Manager{} }

// Active counts the jobs that are queued or running.
func (m *Manager) Active() int { return 0 }

// CancelAll stops the jobs of the project at root, or of every project if root is empty.
func (m *Manager) CancelAll(string) {}

// Close stops every job and waits for it.
func (m *Manager) Close() {}
