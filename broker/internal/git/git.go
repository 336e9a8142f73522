// Package git is the one door to the git program.
package git

import (
	"context"

	"go.uber.org/zap"

	"devrunner/broker/internal/inventory"
	"devrunner/broker/internal/tree"
	"devrunner/proto/endpoint"
)

// Runner starts git for the broker.
type Runner struct{}

// New returns a runner.
func New(endpoint.Paths, *inventory.Cache, *zap.Logger) *Runner { return &Runner{} }

// Close ends the runner's processes.
func (r *Runner) Close() {}

// Checkout says where a folder stands in git.
type Checkout struct {
	IsGit    bool
	TopLevel string
	Branch   string
	Detached bool
}

// Describe finds the checkout that a root lies in.
func (r *Runner) Describe(context.Context, *tree.Root) (Checkout, error) { return Checkout{}, nil }
