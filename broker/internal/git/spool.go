package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxSpoolInMemory = 1 << 20
	// Long output is produced once and kept a while, to serve its later pages.
	maxSpools     = 8
	spoolLifetime = 2 * time.Minute
)

// spool holds output of any length in flat memory. What is long goes to a
// file with no name, which disappears once nothing refers to the spool.
type spool struct {
	folder string
	memory []byte
	file   *os.File
	size   int64
	digest hash.Hash
}

func (r *Runner) newSpool() *spool { return &spool{folder: r.folder, digest: sha256.New()} }

func (s *spool) Write(chunk []byte) (int, error) {
	s.digest.Write(chunk)
	s.size += int64(len(chunk))
	if s.memory = append(s.memory, chunk...); len(s.memory) > maxSpoolInMemory {
		return len(chunk), s.flush()
	}
	return len(chunk), nil
}

func (s *spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.folder, "spool-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.Write(s.memory)
	s.memory = s.memory[:0]
	return err
}

// finish ends the writing and returns the content's SHA-256.
func (s *spool) finish() (sum string, err error) {
	if s.file != nil {
		err = s.flush()
		s.memory = nil
	}
	return hex.EncodeToString(s.digest.Sum(nil)), err
}

func (s *spool) ReadAt(buffer []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(buffer, offset)
	}
	return bytes.NewReader(s.memory).ReadAt(buffer, offset)
}

func keepBriefly[K comparable, V any](cache *lru.Cache[K, V], key K, value V) {
	cache.Add(key, value)
	time.AfterFunc(spoolLifetime, func() { cache.Remove(key) })
}
