// Package service holds the RPC handlers. They are thin: the server has already
// authorised and validated each request, and other packages do the work.
package service

import (
	"time"

	"go.uber.org/zap"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/git"
	"devrunner/broker/internal/inventory"
	"devrunner/broker/internal/jobs"
	"devrunner/broker/internal/journal"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/runwatch"
	"devrunner/broker/internal/server"
	"devrunner/proto/endpoint"
)

// Core is what the handlers share.
type Core struct {
	Paths       endpoint.Paths
	Log         *zap.Logger
	Audit       *audit.Log
	Registry    *registry.Registry
	Policy      *policy.Policy
	Server      *server.Server
	Inventories *inventory.Cache
	Git         *git.Runner
	Jobs        *jobs.Manager
	Journal     *journal.Journal
	RunWatcher  runwatch.Watcher

	startedAt time.Time
	onDemand  bool
}

// families register their services on the core's server, and recover from a crash of the last broker.
var families = []func(*Core) error{
	registerAdmin, registerProjects, registerFolders, registerFiles, registerSearch, registerEdits, registerChanges,
	registerDownload, registerGit, registerGitHub, registerRun, registerWorktrees,
}

// New builds the broker's parts and registers every service. The caller holds the instance lock.
func New(paths endpoint.Paths, log *zap.Logger, onDemand bool) (*Core, error) {
	core := &Core{Paths: paths, Log: log, startedAt: time.Now(), onDemand: onDemand}
	core.Audit = audit.Open(paths.AuditLog())
	core.Registry = registry.New(paths)
	core.Inventories = inventory.New(log)
	core.Git = git.New(paths, core.Inventories, log)
	core.Jobs = jobs.New(log)
	core.Journal = journal.Open(paths.State("journal"), log)
	core.RunWatcher = runwatch.Watcher{Git: core.Git, Inventories: core.Inventories, Journal: core.Journal}
	var err error
	if core.Policy, err = policy.New(paths, core.Registry, core.Git); err != nil {
		return nil, err
	}
	core.Server = server.New(paths, core.Policy, core.Audit, log)
	for _, register := range families {
		if err := register(core); err != nil {
			return nil, err
		}
	}
	return core, nil
}

// Close releases what New built, once no call or job is running.
func (c *Core) Close() error {
	c.Git.Close()
	c.Inventories.Close()
	return c.Audit.Close()
}

// optional leaves a zero value out of a result, or makes it null.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
