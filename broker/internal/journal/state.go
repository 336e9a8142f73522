package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"strconv"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// MaxFileBytes is the largest file whose content a change may replace or remove.
const MaxFileBytes = 128 << 20

// The kinds of thing that can be at a path.
const (
	kindAbsent = ""
	kindFile   = "file"
	kindDir    = "directory"
	kindLink   = "symlink"
)

// State is what is at a path. The zero State is nothing.
type State struct {
	Kind string      `json:"kind,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
	Size int64       `json:"size,omitempty"`
	Hash string      `json:"sha256,omitempty"`
}

// Exists reports whether anything is there.
func (s State) Exists() bool { return s.Kind != kindAbsent }

// IsFile reports whether a regular file is there.
func (s State) IsFile() bool { return s.Kind == kindFile }

// IsDir reports whether a folder is there.
func (s State) IsDir() bool { return s.Kind == kindDir }

func (s State) hasContent() bool { return s.Kind == kindFile || s.Kind == kindLink }

// matches leaves a folder's mode out, which no change sets after making it.
func (s State) matches(other State) bool { return s == other || s.IsDir() && other.IsDir() }

// Entry is a State with its bytes: a file's content or a link's text.
type Entry struct {
	State
	Content []byte
}

// NewEntry describes a file with this mode, or a link if the mode says so.
func NewEntry(content []byte, mode fs.FileMode) Entry {
	sum := sha256.Sum256(content)
	state := State{Kind: kindFile, Mode: mode.Perm(), Size: int64(len(content)), Hash: hex.EncodeToString(sum[:])}
	if mode&fs.ModeSymlink != 0 {
		state.Kind, state.Mode = kindLink, 0
	}
	return Entry{State: state, Content: content}
}

// Folder describes a folder with this mode.
func Folder(mode fs.FileMode) Entry { return Entry{State: State{Kind: kindDir, Mode: mode.Perm()}} }

func (e Entry) fileMode() fs.FileMode {
	if e.Kind == kindLink {
		return fs.ModeSymlink
	}
	return e.Mode
}

// Observe reads what is at rel now, without following a link.
func Observe(root *tree.Root, rel string) (Entry, tree.Info, error) {
	return observe(root, rel, func(int64) error { return nil })
}

// observe asks admit before it reads a file into memory.
func observe(root *tree.Root, rel string, admit func(size int64) error) (Entry, tree.Info, error) {
	info, err := root.Lstat(rel)
	switch {
	case fault.Is(err, tree.CodeNotFound) || fault.Is(err, tree.CodeNotADirectory):
		return Entry{}, tree.Info{}, nil
	case err != nil:
		return Entry{}, info, err
	case info.IsDir():
		return Folder(info.Mode), info, nil
	case info.IsLink():
		target, err := root.Readlink(rel)
		return NewEntry([]byte(target), info.Mode), info, err
	}
	file, err := root.OpenExact(rel)
	if err != nil {
		return Entry{}, info, err
	}
	defer file.Close()
	if file.Info.Size > MaxFileBytes {
		return Entry{}, info, ErrFileTooLarge(rel)
	}
	if err := admit(file.Info.Size); err != nil {
		return Entry{}, info, err
	}
	content, err := file.Bytes()
	return NewEntry(content, file.Info.Mode), file.Info, err
}

// ErrFileTooLarge refuses a file past MaxFileBytes.
func ErrFileTooLarge(rel string) error {
	return fault.TooLarge("FILE_TOO_LARGE", "File exceeds safe edit limit of 128 MiB, so the change could not be undone: %s", rel).
		Then("Ask the owner to make this change.")
}

// Path is a path that survives JSON even if it is not UTF-8.
type Path string

// MarshalText escapes the path as Go does a string.
func (p Path) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText reverses MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	unquoted, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = Path(unquoted)
	return err
}

// Step is one path's part in a change.
type Step struct {
	Path Path `json:"path"`
	// From makes the step a rename, which keeps the content. After then describes what moved.
	From   Path  `json:"from,omitempty"`
	Before State `json:"before"`
	After  State `json:"after"`
}

// action is a step with what carrying it out and taking it back need.
type action struct {
	Step
	before, after []byte
	// seen is the file as it was read, to notice a write from outside since.
	seen tree.Info
}

func (a *action) path() string { return string(a.Path) }

// Contents returns the bytes before and after a step of a change that was just planned.
func (c *Change) Contents(step int) (before, after []byte) {
	return c.actions[step].before, c.actions[step].after
}
