package console

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	maxNotices     = 100
	maxNoticeChars = 500
)

type notice struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// noticeLog keeps the last lines that a frontend and its grant's renewal have written.
type noticeLog struct {
	mutex   sync.Mutex
	notices []notice
}

func (l *noticeLog) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		l.add(strings.TrimSpace(line))
	}
	return len(text), nil
}

func (l *noticeLog) add(line string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.notices = append(l.notices[max(0, len(l.notices)+1-maxNotices):], notice{Time: time.Now(), Text: fmt.Sprintf("%.*s", maxNoticeChars, line)})
}

func (l *noticeLog) recent() []notice {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return append([]notice{}, l.notices...)
}
