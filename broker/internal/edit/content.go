package edit

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"devrunner/broker/internal/text"
	"devrunner/proto/fault"
)

const byteOrderMark = "\uFEFF"

func encodingOf(rel string, content []byte, requested string) (text.Encoding, error) {
	encoding, err := text.Choose(content, requested)
	switch {
	case err != nil:
		return encoding, err
	case encoding.IsBinary(content):
		return encoding, text.ErrBinary(rel)
	case encoding.Name == "iso-2022-jp" || encoding.Name == "replacement":
		// The meaning of its bytes depends on earlier ones, so no part can be replaced alone.
		return encoding, fault.Invalid("ENCODING_UNSUPPORTED", "Files in %s can be read but not edited.", encoding.Name).Then("Ask the owner to convert the file.")
	}
	return encoding, nil
}

// checkFits refuses text that would damage a file with bytes that its reader could not decode.
func checkFits(rel string, file view, incoming, requested string) error {
	isASCII := !strings.ContainsFunc(incoming, func(r rune) bool { return r >= utf8.RuneSelf })
	if isASCII || !file.encoding.Substitutes(file.decoded) {
		return nil
	}
	if strings.ContainsRune(incoming, utf8.RuneError) || requested == "" && file.encoding.Mark == "" {
		return fault.Conflict("ENCODING_MISMATCH", "%s is not valid %s, so the new text would corrupt it or mix two encodings in it.", rel, file.encoding.Name).
			Then("Read and edit it with its encoding, such as gbk or windows-1252, or change only ASCII text.")
	}
	return nil
}

// newContent returns the bytes of a new file.
func newContent(content, requested string) ([]byte, error) {
	encoding, err := text.Choose(nil, requested)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(encoding.Name, "utf-16") && !strings.HasPrefix(content, byteOrderMark) {
		content = byteOrderMark + content
	}
	return encoding.Encode(content)
}

// rewritten returns the bytes that replace a whole file. They keep its byte-order
// mark and encoding and, if the caller wrote no carriage return, its CRLF line ends.
func rewritten(rel string, previous []byte, content, requested string) ([]byte, error) {
	encoding, err := text.Choose(previous, requested)
	if err != nil {
		return nil, err
	}
	if encoding.IsBinary(previous) {
		return newContent(content, requested)
	}
	file, err := newView(previous, encoding, true)
	if err != nil {
		return nil, err
	}
	if encoding.Mark != "" {
		content = strings.TrimPrefix(content, byteOrderMark)
	}
	if err := checkFits(rel, file, content, requested); err != nil {
		return nil, err
	}
	if mostlyCRLF := 2*bytes.Count(file.decoded, crlf) > bytes.Count(file.decoded, lf); mostlyCRLF && !strings.Contains(content, "\r") {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	encoded, err := encoding.Encode(content)
	return append([]byte(encoding.Mark), encoded...), err
}
