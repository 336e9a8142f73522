package git

import (
	"context"
	"io"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

const maxBlobBytes = 2 << 30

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
	blob, ok := runner.blobs.Get(key)
	if !ok {
		err = v.repo.withBlob(ctx, entry.id, func(size int64, content io.Reader) (err error) {
			if size > maxBlobBytes {
				return fault.TooLarge("FILE_TOO_LARGE", "File exceeds read limit of %d GiB at a ref: %s", maxBlobBytes>>30, entry.Path).Then("Read the working file.")
			}
			unpacked := runner.newSpool()
			blob = Blob{ReaderAt: unpacked, Size: size}
			if _, err = io.CopyN(unpacked, content, size); err == nil {
				blob.SHA256, err = unpacked.finish()
			}
			return tree.Explain(err, entry.Path)
		})
		if err == nil && blob.Size > maxSpoolInMemory {
			keepBriefly(runner.blobs, key, blob)
		}
	}
	blob.Path = entry.Path
	return blob, err
}
