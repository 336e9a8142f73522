// Package auditview reads, filters and follows the audit log. It needs no running broker.
package auditview

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pb "devrunner/proto/devrunner/v1"
)

const (
	pollInterval = 100 * time.Millisecond
	// firstWindow is how much of a file's end is searched first for the last lines.
	firstWindow = 64 << 10
)

// Read emits the lines of the log at path that the request selects, oldest first.
// When it follows the log, it returns nil once ctx ends.
func Read(ctx context.Context, path string, request *pb.ReadAuditLogRequest, emit func(*pb.AuditEntry) error) error {
	wanted, err := newFilter(request)
	if err != nil {
		return err
	}
	r := &reader{path: path, wanted: wanted, emit: emit}
	defer r.close()
	if err := r.openNewer(); err != nil {
		return err
	}
	if request.Last != nil {
		if err := r.skipToLast(int(request.GetLast())); err != nil {
			return err
		}
	}
	for {
		if err := r.drain(ctx); err != nil || !request.GetFollow() {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
		if err := r.openNewer(); err != nil {
			return err
		}
	}
}

type reader struct {
	path   string
	wanted *filter
	emit   func(*pb.AuditEntry) error
	// files are still to be read, oldest first. Holding them open makes rotation harmless.
	files []*logFile
	// lastRotated names the newest rotated file seen. Their names sort by time.
	lastRotated string
}

type logFile struct {
	*os.File
	info fs.FileInfo
	// offset is the start of the first line not yet read.
	offset int64
}

func (r *reader) close() { r.drop(len(r.files)) }

func (r *reader) drop(count int) {
	for _, file := range r.files[:count] {
		_ = file.Close()
	}
	r.files = r.files[count:]
}

// openNewer adds the files that come after the one being read: at first, all of them.
func (r *reader) openNewer() error {
	current, err := open(r.path)
	if err != nil {
		return err
	}
	if current != nil && r.holds(current) {
		return current.Close()
	}
	// Listing comes second, so that a rotation in between shows current again rather than hides a file.
	folder, name := filepath.Split(r.path)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, ".log")+"-") || !strings.HasSuffix(entry.Name(), ".log") || entry.Name() <= r.lastRotated {
			continue
		}
		r.lastRotated = entry.Name()
		rotated, openErr := open(filepath.Join(folder, entry.Name()))
		err = errors.Join(err, openErr)
		r.add(rotated)
	}
	r.add(current)
	return err
}

func (r *reader) add(file *logFile) {
	switch {
	case file == nil:
	case r.holds(file):
		_ = file.Close()
	default:
		r.files = append(r.files, file)
	}
}

func (r *reader) holds(file *logFile) bool {
	return slices.ContainsFunc(r.files, func(held *logFile) bool { return os.SameFile(held.info, file.info) })
}

// open returns nil for a file that does not exist.
func open(path string) (*logFile, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &logFile{File: file, info: info}, nil
}

// skipToLast moves past all but the last count wanted lines.
func (r *reader) skipToLast(count int) (err error) {
	for i, file := range slices.Backward(r.files) {
		if count, err = file.skipToLast(count, r.wanted); err != nil || count == 0 {
			r.drop(i)
			break
		}
	}
	return err
}

// skipToLast reads the file backwards, and returns how many lines it was short of count.
func (f *logFile) skipToLast(count int, wanted *filter) (missing int, _ error) {
	end := f.info.Size()
	for window := int64(firstWindow); end > 0; window *= 2 {
		start := max(end-window, 0)
		chunk := make([]byte, end-start)
		if _, err := f.ReadAt(chunk, start); err != nil {
			return 0, err
		}
		lines := strings.SplitAfter(string(chunk), "\n")
		if start > 0 {
			// The window's first line may have begun before it.
			lines = lines[1:]
		}
		for _, line := range slices.Backward(lines) {
			if isWhole := strings.HasSuffix(line, "\n"); isWhole && count == 0 {
				f.offset = end
				return 0, nil
			} else if isWhole && wanted.match(line[:len(line)-1]) != nil {
				count--
			}
			end -= int64(len(line))
		}
	}
	return count, nil
}

// drain emits every whole line not yet read, and keeps only the newest file.
func (r *reader) drain(ctx context.Context) error {
	for len(r.files) > 0 {
		if err := r.drainFile(ctx, r.files[0]); err != nil || len(r.files) == 1 {
			return err
		}
		r.drop(1)
	}
	return nil
}

func (r *reader) drainFile(ctx context.Context, file *logFile) (err error) {
	if file.info, err = file.Stat(); err != nil {
		return err
	}
	if file.info.Size() < file.offset {
		file.offset = 0
	}
	lines := bufio.NewReader(io.NewSectionReader(file, file.offset, file.info.Size()-file.offset))
	for ctx.Err() == nil {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		file.offset += int64(len(line))
		if entry := r.wanted.match(line[:len(line)-1]); entry != nil {
			if err := r.emit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}
