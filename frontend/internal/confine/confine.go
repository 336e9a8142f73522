// Package confine has the OS take from the frontend everything but its open
// descriptors and the right to reach the broker's socket again.
package confine

import (
	"os"
	"path/filepath"
)

// Self confines this process for good. The broker's socket need not exist yet.
func Self(socket string) error {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(socket))
	if err != nil {
		return err
	}
	os.Clearenv()
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return restrict(filepath.Join(folder, filepath.Base(socket)))
}
