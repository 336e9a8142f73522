package endpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const minSecretLength = 16

// Secret returns the secret stored at path, making one if there is none.
// Processes that race to make it all get the same one, so a frontend may start
// before the broker's first run.
func Secret(path string) (string, error) {
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createSecret(path); err == nil {
			stored, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(stored))
	if len(secret) < minSecretLength {
		return "", fmt.Errorf("%s holds fewer than %d characters; delete it to get a new secret", path, minSecretLength)
	}
	return secret, nil
}

func createSecret(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces the secret of a faster process.
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
