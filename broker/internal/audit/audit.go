// Package audit records every call, refusals too, as JSON lines that hold no file content or secret.
package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"devrunner/proto/fault"
)

const (
	maxMegabytes = 10
	maxBackups   = 5
)

// The values of a line's "result".
const (
	// Started precedes a call that may change something, so that none goes unrecorded in a crash.
	Started = "started"
	OK      = "ok"
	Refused = "refused"
	Failed  = "failed"
)

// Fields is one line of the log.
type Fields map[string]any

// Log is the audit log, rotated by size.
type Log struct {
	mutex sync.Mutex
	file  *lumberjack.Logger
	// opened is the file being written, to notice when it is deleted or replaced.
	opened os.FileInfo
}

// Open returns the log at path, which is made on the first write.
func Open(path string) *Log {
	return &Log{file: &lumberjack.Logger{Filename: path, MaxSize: maxMegabytes, MaxBackups: maxBackups}}
}

// Write appends a line, with the time as its "timestamp".
func (l *Log) Write(fields Fields) error {
	fields["timestamp"] = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	line, err := json.Marshal(fields)
	if err == nil {
		err = l.append(append(line, '\n'))
	}
	if err != nil {
		return fault.Conflict("AUDIT_LOG_FAILED", "The audit log cannot be written, so changes are refused.").
			Then("The owner can find the cause with `devrunner doctor`.")
	}
	return nil
}

func (l *Log) append(line []byte) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	current, err := os.Stat(l.file.Filename)
	if err != nil || l.opened == nil || !os.SameFile(current, l.opened) {
		if err := l.prepare(); err != nil {
			return err
		}
	}
	if _, err = l.file.Write(line); err != nil {
		_ = l.prepare()
	}
	return err
}

// prepare makes the file private before lumberjack opens it, which would
// otherwise rename aside whatever it cannot open.
func (l *Log) prepare() error {
	l.opened = nil
	_ = l.file.Close()
	if err := os.MkdirAll(filepath.Dir(l.file.Filename), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.file.Filename, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err == nil {
		err = dropTornLine(file, info.Size())
	}
	if err == nil {
		l.opened = info
	}
	return err
}

// dropTornLine removes what a full disk or a power cut left of a line, which would spoil the next one.
func dropTornLine(file *os.File, size int64) error {
	block := make([]byte, 4096)
	end := size
	for end > 0 {
		start := max(0, end-int64(len(block)))
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return err
		}
		kept := bytes.LastIndexByte(block[:end-start], '\n') + 1
		if end = start + int64(kept); kept > 0 {
			break
		}
	}
	if end == size {
		return nil
	}
	return file.Truncate(end)
}

// Close releases the file.
func (l *Log) Close() error { return l.file.Close() }

// Notes collects what a handler adds to its call's line.
type Notes struct {
	mutex  sync.Mutex
	fields Fields
}

type notesKey struct{}

// WithNotes returns a context on which Note can be called.
func WithNotes(ctx context.Context) (context.Context, *Notes) {
	notes := &Notes{fields: Fields{}}
	return context.WithValue(ctx, notesKey{}, notes), notes
}

// Note adds fields to the line of the call that ctx belongs to. They replace the usual fields of the same name.
func Note(ctx context.Context, fields Fields) {
	if notes, ok := ctx.Value(notesKey{}).(*Notes); ok {
		notes.mutex.Lock()
		defer notes.mutex.Unlock()
		maps.Copy(notes.fields, fields)
	}
}

// AddTo copies the notes into a line.
func (n *Notes) AddTo(line Fields) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	maps.Copy(line, n.fields)
}
