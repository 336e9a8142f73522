package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// formatVersion is that of a record: one line of JSON, which is a Change, then
// the earlier content of each of its steps, in their order.
const formatVersion = 1

// Change is one call's effect on a project's files.
type Change struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Root    Path   `json:"root"`
	Tool    string `json:"tool"`
	// Digest identifies the request, to tell a repeat from a reused requestId.
	Digest string `json:"digest,omitempty"`
	// Undoes is the id of the change that this one takes back.
	Undoes string `json:"undoes,omitempty"`
	Steps  []Step `json:"steps"`

	actions []*action
}

func writeRecord(path string, change *Change) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriter(file)
	err = json.NewEncoder(buffered).Encode(change)
	for _, planned := range change.actions {
		_, _ = buffered.Write(planned.before)
	}
	err = errors.Join(err, buffered.Flush(), file.Sync())
	size, _ = file.Seek(0, io.SeekCurrent)
	return size, errors.Join(err, file.Close())
}

// record is a stored change, open for reading.
type record struct {
	*Change
	file *os.File
	// offsets holds where each step's earlier content starts.
	offsets []int64
}

func errDamaged(path string) error {
	return fault.Conflict("JOURNAL_DAMAGED", "The undo journal's record %s is damaged, so nothing was changed.", filepath.Base(path)).
		Then("Edit the files back by hand; other changes can still be undone by their ids.")
}

func openRecord(path string) (*record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errDamaged(path)
	}
	stored := &record{Change: &Change{}, file: file}
	decoder := json.NewDecoder(file)
	err = decoder.Decode(stored.Change)
	if stored.Version > formatVersion {
		stored.close()
		return nil, fault.Conflict(codeTooNew, "That change was recorded by a later devrunner.").Then("The owner can upgrade.")
	}
	if err != nil || stored.Version < 1 || len(stored.Steps) == 0 || slices.ContainsFunc(stored.Steps, isMalformed) {
		stored.close()
		return nil, errDamaged(path)
	}
	offset := decoder.InputOffset() + 1
	for _, step := range stored.Steps {
		stored.offsets = append(stored.offsets, offset)
		offset += step.Before.Size
	}
	return stored, nil
}

const codeTooNew = "JOURNAL_TOO_NEW"

func isMalformed(step Step) bool {
	isClean := func(rel Path) bool {
		return filepath.IsLocal(string(rel)) && filepath.Clean(string(rel)) == string(rel)
	}
	return !isClean(step.Path) || step.From != "" && !isClean(step.From) || step.Before.Size < 0 || step.Before.Size > MaxFileBytes
}

func (r *record) close() { _ = r.file.Close() }

// before returns what a step replaced, checked against its hash.
func (r *record) before(step int) (Entry, error) {
	entry := Entry{State: r.Steps[step].Before}
	if !entry.hasContent() {
		return entry, nil
	}
	entry.Content = make([]byte, entry.Size)
	if _, err := r.file.ReadAt(entry.Content, r.offsets[step]); err != nil || NewEntry(entry.Content, entry.fileMode()).State != entry.State {
		return Entry{}, errDamaged(r.file.Name())
	}
	return entry, nil
}

func errUnwritable(err error) error {
	if explained := tree.Explain(err, "the undo journal"); fault.Is(explained, "DISK_FULL") {
		return explained
	}
	return fault.Failed("JOURNAL_FAILED", "The undo journal cannot be written, so nothing was changed.").Then("The owner can check the state folder's disk and permissions.")
}
