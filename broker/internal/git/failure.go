package git

import (
	"errors"
	"strings"

	"google.golang.org/grpc/status"

	"devrunner/proto/fault"
)

// exitError is git's failure. Its stderr may name a sensitive file or quote one, so callers get only the explanation.
type exitError struct {
	status    int
	stderr    string
	explained *fault.Error
}

var knownFailures = []struct {
	signs             []string
	code, cause, next string
}{
	{[]string{".lock': File exists", "cannot lock references"}, "GIT_LOCKED", "another git process holds a lock", "Try again. If no git is running, the owner can delete the stale .lock file."},
	{[]string{"No space left", "quota exceeded", "Out of diskspace"}, "DISK_FULL", "the disk is full", "The owner must free some disk space."},
	{[]string{"Permission denied", "insufficient permission"}, "GIT_PERMISSION_DENIED", "a file of the repository may not be opened", "The owner can check who owns the .git folder."},
	// Git gives no reason for these.
	{[]string{"couldn't write", "unable to write"}, "DISK_FULL", "a file could not be written, as happens on a full disk", "The owner must free some disk space."},
	{[]string{"bad config", "bad boolean config", "bad numeric config", "invalid value for"}, "GIT_CONFIG_INVALID", "a git configuration file is malformed", "The owner can see where with `git status`."},
	{[]string{"unknown repository extension"}, "GIT_FORMAT_UNSUPPORTED", "the repository needs a newer git than the broker's", "The owner can put a newer git on the broker's PATH."},
	{[]string{"index file", "bad signature"}, "GIT_INDEX_DAMAGED", "the index is damaged", "The owner can see how with `git status`."},
	{[]string{"unable to read", "annot read blob", "bad object", "bad file", "ould not read", "not a tree object"}, "GIT_OBJECT_MISSING", "an object is not on this machine, as in a partial clone, and devrunner never fetches", "The owner can fetch it by running the same git command."},
}

func newExitError(subcommand string, exitStatus int, stderr string) *exitError {
	failure := &exitError{status: exitStatus, stderr: stderr}
	for _, known := range knownFailures {
		for _, sign := range known.signs {
			if strings.Contains(stderr, sign) {
				failure.explained = fault.Conflict(known.code, "Git command failed: %s.", known.cause).Then("%s", known.next)
				return failure
			}
		}
	}
	failure.explained = fault.Failed("GIT_FAILED", "Git command failed: git %s ended with status %d.", subcommand, exitStatus).
		Then("The owner can check the repository with `git status` and `git fsck`.")
	return failure
}

func (e *exitError) Error() string { return e.explained.Error() }

func (e *exitError) Unwrap() error { return e.explained }

// GRPCStatus lets a handler return e as it is.
func (e *exitError) GRPCStatus() *status.Status { return e.explained.GRPCStatus() }

// exitedWith reports whether err is git ending with the given status, which some commands use to say no.
func exitedWith(err error, exitStatus int) bool {
	failure, ok := errors.AsType[*exitError](err)
	return ok && failure.status == exitStatus
}
