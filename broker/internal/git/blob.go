package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"time"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

const (
	maxBlobInMemory = 1 << 20
	maxBlobBytes    = 2 << 30
	// A larger blob is unpacked once into a nameless file, which serves its later pages.
	maxSpools     = 4
	spoolLifetime = 2 * time.Minute
)

// Blob is a file's content at a revision. It needs no closing.
type Blob struct {
	// Path is the real root-relative path.
	Path string
	io.ReaderAt
	Size int64
	// SHA256 is the content's hash, in lower-case hex.
	SHA256 string
}

// Open returns the file that a caller's path names, following links that stay inside the root.
func (v *Revision) Open(ctx context.Context, given string) (Blob, error) {
	entry, err := v.Resolve(ctx, given, tree.FollowLinks)
	if err == nil {
		err = v.checkReadable(entry)
	}
	if err != nil {
		return Blob{}, err
	}
	runner, key := v.repo.runner, v.repo.CommonDir+"\x00"+entry.id
	blob, ok := runner.spools.Get(key)
	if !ok {
		err = v.repo.withBlob(ctx, entry.id, func(size int64, content io.Reader) (err error) {
			if size > maxBlobBytes {
				return fault.TooLarge("FILE_TOO_LARGE", "File exceeds read limit of %d GiB at a ref: %s", maxBlobBytes>>30, entry.Path).Then("Read the working file.")
			}
			blob, err = runner.unpack(size, content)
			return tree.Explain(err, entry.Path)
		})
		if err == nil && blob.Size > maxBlobInMemory {
			runner.spools.Add(key, blob)
			time.AfterFunc(spoolLifetime, func() { runner.spools.Remove(key) })
		}
	}
	blob.Path = entry.Path
	return blob, err
}

func (r *Runner) unpack(size int64, content io.Reader) (Blob, error) {
	digest := sha256.New()
	content = io.TeeReader(content, digest)
	blob := Blob{Size: size}
	var err error
	if size <= maxBlobInMemory {
		whole := make([]byte, size)
		_, err = io.ReadFull(content, whole)
		blob.ReaderAt = bytes.NewReader(whole)
	} else {
		blob.ReaderAt, err = r.spool(size, content)
	}
	blob.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return blob, err
}

// spool copies content to a file with no name, which goes once nothing refers to it.
func (r *Runner) spool(size int64, content io.Reader) (*os.File, error) {
	file, err := os.CreateTemp(r.folder, "blob-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.CopyN(file, content, size)
	}
	if err != nil {
		_ = file.Close()
	}
	return file, err
}
