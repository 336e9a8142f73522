package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"devrunner/broker/internal/atomicfile"
	"devrunner/broker/internal/git"
	"devrunner/broker/internal/tree"
)

const intentVersion = 1

// intent is stored before an operation changes anything and deleted after its
// last step, so that the next broker can finish it or take it back. It has one of
// Creation, Removal and Move.
type intent struct {
	Version int `json:"version"`
	// Folder is the checkout that the operation is about.
	Folder   string    `json:"folder"`
	Creation *creation `json:"creation,omitempty"`
	Removal  *removal  `json:"removal,omitempty"`
	Move     *git.Move `json:"move,omitempty"`

	file string
	// witness is the stored file, locked. Git inherits it, so the lock lasts until the last git of a killed broker has ended.
	witness *os.File
}

func (m *Manager) intentFolder() string { return m.Paths.State("git-intents") }

func (m *Manager) intentFile(folder, kind string) string {
	digest := sha256.Sum256([]byte(folder))
	return filepath.Join(m.intentFolder(), fmt.Sprintf("%x.%s", digest[:12], kind))
}

// The kinds of intent, as file extensions. They sort in the order of recovery.
const (
	kindMove     = "1-move"
	kindRemoval  = "2-removal"
	kindCreation = "3-creation"
)

// begin stores an intent. The caller holds its folder's lock.
func (m *Manager) begin(kind string, record *intent) error {
	record.Version = intentVersion
	record.file = m.intentFile(record.Folder, kind)
	encoded, err := json.Marshal(record)
	if err == nil {
		err = atomicfile.Write(record.file, encoded)
	}
	if err == nil {
		record.witness, err = os.Open(record.file)
	}
	if err == nil {
		err = unix.Flock(int(record.witness.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	return tree.Explain(err, "the broker's state")
}

// end forgets an intent whose operation is whole or absent.
func (i *intent) end() {
	_ = os.Remove(i.file)
	i.postpone()
}

// postpone leaves an intent to the next broker.
func (i *intent) postpone() { _ = i.witness.Close() }

var errDamagedIntent = errors.New("the record is damaged")

// loadIntent reads a stored intent, once no git that was started for it is left.
func loadIntent(ctx context.Context, file string) (*intent, error) {
	record := &intent{file: file}
	encoded, err := os.ReadFile(file)
	switch {
	case err != nil:
		return nil, err
	case json.Unmarshal(encoded, record) != nil:
		return nil, errDamagedIntent
	case record.Version != intentVersion:
		return nil, fmt.Errorf("the record has format %d", record.Version)
	}
	if record.witness, err = os.Open(file); err != nil {
		return nil, err
	}
	for unix.Flock(int(record.witness.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			record.postpone()
			return nil, errors.New("a git of the last broker is still running")
		}
	}
	return record, nil
}
