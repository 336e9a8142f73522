package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"devrunner/proto/fault"
)

// printable escapes whatever could move the cursor, start a line or reorder
// text. Anything that a client or a repository wrote passes through it.
func printable(text string) string { return escapeExcept(text, "") }

// printableLines is printable for text that has lines and tabs of its own.
func printableLines(text string) string { return escapeExcept(text, "\n\t") }

func escapeExcept(text, kept string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(kept, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// say prints one line, whose text arguments are made printable.
func say(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = printable(text)
		}
	}
	fmt.Printf(format+"\n", args...)
}

// printTable aligns rows of printable cells.
func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

func printJSON(message proto.Message) error {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	// protojson varies its white space on purpose.
	var indented bytes.Buffer
	if err := json.Indent(&indented, encoded, "", "  "); err != nil {
		return err
	}
	_, err = fmt.Println(indented.String())
	return err
}

var answers = bufio.NewReader(os.Stdin)

// confirm asks a question whose answer is no unless the owner types yes.
func confirm(question string) bool {
	fmt.Print(printable(question), " [y/N] ")
	answer, _ := answers.ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func describeError(err error) string {
	if _, fromBroker := status.FromError(err); fromBroker {
		return fault.From(err).Error()
	}
	return err.Error()
}

// onOff gives a switch command its one argument.
func onOff(command *cobra.Command) *cobra.Command {
	command.ValidArgs = []string{"on", "off"}
	command.Args = cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)
	return command
}
