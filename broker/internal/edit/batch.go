// Package edit turns the operations that tools ask for into a journal's plan.
// It works on bytes: what the caller did not ask to change does not change.
package edit

import (
	"cmp"
	"path"
	"strings"

	"devrunner/broker/internal/journal"
	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

const newFileMode = 0o644

// Batch is a series of operations on one plan. Each takes paths as a caller gave them.
type Batch struct {
	plan *journal.Plan
	// needsHash makes the caller prove that it has seen a file before it overwrites, edits or deletes it.
	needsHash bool
	// files holds the history of each file that the batch has touched, by its present path.
	files map[string]history
}

type history struct {
	// firstHash is the file's hash before the batch.
	firstHash string
	isProven  bool
}

// NewBatch starts a series of operations.
func NewBatch(plan *journal.Plan, needsHash bool) *Batch {
	return &Batch{plan: plan, needsHash: needsHash, files: map[string]history{}}
}

// File is a path as an operation left it.
type File struct {
	Path string
	journal.State
	PreviousHash string
}

func (b *Batch) resolve(given string) (string, error) {
	target, err := b.plan.Root.Resolve(given, tree.RefuseLinks)
	if fault.Is(err, tree.CodeNotADirectory) && len(b.files) > 0 {
		// An earlier operation may have deleted the file that is in the way. The plan knows.
		return b.plan.Root.Check(given)
	}
	return target.Path, err
}

func (b *Batch) look(given string) (string, journal.Entry, error) {
	rel, err := b.resolve(given)
	if err != nil {
		return "", journal.Entry{}, err
	}
	entry, err := b.plan.Get(rel)
	return rel, entry, err
}

// existing returns a file that an operation needs, checked against the caller's hash.
func (b *Batch) existing(given, expectedHash string, needsProof bool) (string, journal.Entry, error) {
	rel, entry, err := b.look(given)
	switch {
	case err != nil:
		return "", entry, err
	case !entry.Exists():
		return "", entry, tree.ErrNotFound(rel)
	case !entry.IsFile():
		return "", entry, tree.ErrNotAFile(rel)
	}
	known := b.files[rel]
	known.firstHash = cmp.Or(known.firstHash, entry.Hash)
	if expectedHash != "" {
		if !strings.EqualFold(expectedHash, entry.Hash) && !strings.EqualFold(expectedHash, known.firstHash) {
			return "", entry, errHashMismatch(rel)
		}
		known.isProven = true
	}
	if needsProof && b.needsHash && !known.isProven {
		return "", entry, fault.Invalid("HASH_REQUIRED", "Target file already exists, so changing it needs expectedSha256: %s", rel).
			Then("Pass the sha256 that a read or search of it returned.")
	}
	b.files[rel] = known
	return rel, entry, nil
}

func errHashMismatch(rel string) error {
	return fault.Conflict("HASH_MISMATCH", "SHA-256 mismatch: %s is not as you last saw it.", rel).Then("Read it again, and pass the sha256 that the read returns.")
}

// vacant returns the path for something new.
func (b *Batch) vacant(given string) (string, error) {
	rel, entry, err := b.look(given)
	if err == nil && entry.Exists() {
		err = tree.ErrExists(rel)
	}
	return rel, err
}

func (b *Batch) set(rel string, previous, next journal.Entry) (File, error) {
	return File{Path: rel, State: next.State, PreviousHash: previous.Hash}, b.plan.Set(rel, next)
}

// MakeDirs makes a folder and any that are missing above it.
func (b *Batch) MakeDirs(given string) (File, error) {
	rel, err := b.resolve(given)
	if err != nil {
		return File{}, err
	}
	return File{Path: rel}, b.plan.MakeDirs(rel)
}

// RequireParent refuses a path whose folder does not exist.
func (b *Batch) RequireParent(given string) error {
	rel, err := b.resolve(given)
	if err != nil {
		return err
	}
	parent, err := b.plan.Get(path.Dir(rel))
	if err == nil && !parent.Exists() {
		return fault.NotFound("PARENT_NOT_FOUND", "Parent directory does not exist: %s", path.Dir(rel)).Then("Call create_directory first, or use write_file, which makes it.")
	}
	return err
}

// Create makes a text file, and never overwrites.
func (b *Batch) Create(given, content, encoding string) (File, error) {
	encoded, err := newContent(content, encoding)
	if err != nil {
		return File{}, err
	}
	return b.CreateBytes(given, encoded)
}

// CreateBytes is Create for content of any kind.
func (b *Batch) CreateBytes(given string, content []byte) (File, error) {
	rel, err := b.vacant(given)
	if err != nil {
		return File{}, err
	}
	b.files[rel] = history{isProven: true}
	return b.set(rel, journal.Entry{}, journal.NewEntry(content, newFileMode))
}

// Write makes a text file or replaces all of its text.
func (b *Batch) Write(given, content, encoding, expectedHash string) (File, error) {
	rel, entry, err := b.look(given)
	switch {
	case err != nil:
		return File{}, err
	case !entry.Exists() && expectedHash != "":
		return File{}, errHashMismatch(rel)
	case !entry.Exists():
		return b.Create(given, content, encoding)
	}
	return b.change(given, expectedHash, func(rel string, previous []byte) ([]byte, error) { return rewritten(rel, previous, content, encoding) })
}

// Replace changes part of a text file.
func (b *Batch) Replace(given, expectedHash string, replacement Replacement) (File, error) {
	return b.change(given, expectedHash, replacement.in)
}

func (b *Batch) change(given, expectedHash string, edit func(rel string, previous []byte) ([]byte, error)) (File, error) {
	rel, previous, err := b.existing(given, expectedHash, true)
	if err != nil {
		return File{}, err
	}
	content, err := edit(rel, previous.Content)
	if err != nil {
		return File{}, err
	}
	return b.set(rel, previous, journal.NewEntry(content, previous.Mode))
}

// Delete removes a file.
func (b *Batch) Delete(given, expectedHash string) (File, error) {
	rel, previous, err := b.existing(given, expectedHash, true)
	if err != nil {
		return File{}, err
	}
	return b.set(rel, previous, journal.Entry{})
}

// Copy duplicates a file with its mode, and never overwrites.
func (b *Batch) Copy(source, destination, expectedHash string) (from string, copied File, err error) {
	from, entry, err := b.existing(source, expectedHash, false)
	if err != nil {
		return "", File{}, err
	}
	to, err := b.vacant(destination)
	if err != nil {
		return "", File{}, err
	}
	b.files[to] = b.files[from]
	copied, err = b.set(to, journal.Entry{}, entry)
	return from, copied, err
}

// Move is Copy, then the removal of the source. Unlike Rename, it can share a batch.
func (b *Batch) Move(source, destination, expectedHash string) (File, error) {
	from, moved, err := b.Copy(source, destination, expectedHash)
	if err != nil {
		return File{}, err
	}
	return moved, b.plan.Set(from, journal.Entry{})
}

// Rename moves a file or folder in one step, and never overwrites. It must be the batch's only operation.
func (b *Batch) Rename(source, destination, expectedHash string) (from, to string, err error) {
	if expectedHash != "" {
		if _, _, err := b.existing(source, expectedHash, false); err != nil {
			return "", "", err
		}
	}
	if from, err = b.resolve(source); err != nil {
		return "", "", err
	}
	target, err := b.plan.Root.Resolve(destination, tree.RefuseLinks)
	if err != nil {
		return "", "", err
	}
	to = target.Path
	// Another spelling of the same name, by case or by look-alike characters, resolves to the source.
	spelled, _ := tree.Clean(destination)
	if target.Exists && sensitive.Fold(to) == sensitive.Fold(from) {
		to = tree.Join(path.Dir(to), path.Base(spelled))
	} else if target.Exists {
		return "", "", tree.ErrExists(to)
	}
	if to == from {
		return "", "", tree.ErrExists(to)
	}
	if from == "." || strings.HasPrefix(sensitive.Fold(to), sensitive.Fold(from)+"/") {
		return "", "", fault.Invalid("MOVE_INTO_ITSELF", "%s cannot be moved into itself.", from).Then("Choose a destination outside it.")
	}
	return from, to, b.plan.Rename(from, to)
}
