//go:build darwin && !cgo

package secrets

import (
	"context"
	"errors"
)

// Store names the secret store in messages.
const Store = "Keychain"

const advice = "The owner must install Xcode's command-line tools and rebuild with `make install`."

var errNoCgo = errors.New("devrunner was built without cgo")

func exists(context.Context) (bool, error) { return false, errNoCgo }
func read(context.Context) ([]byte, error) { return nil, errNoCgo }
func write(context.Context, []byte) error  { return errNoCgo }
func remove(context.Context) error         { return errNoCgo }
