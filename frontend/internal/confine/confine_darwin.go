package confine

import (
	_ "embed"
	"fmt"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

//go:embed frontend.sb
var profile string

func restrict(socket string) error {
	system, err := purego.Dlopen("/usr/lib/libSystem.B.dylib", purego.RTLD_NOW)
	if err != nil {
		return err
	}
	symbol, err := purego.Dlsym(system, "sandbox_init_with_parameters")
	if err != nil {
		return err
	}
	var enter func(profile string, flags uint64, parameters **byte, failure **byte) int32
	purego.RegisterFunc(&enter, symbol)

	// The list holds names and values in turn, and ends with a null pointer.
	parameters := make([]*byte, 3)
	for i, text := range []string{"SOCKET", socket} {
		if parameters[i], err = unix.BytePtrFromString(text); err != nil {
			return err
		}
	}
	var failure *byte
	if enter(profile, 0, &parameters[0], &failure) != 0 {
		return fmt.Errorf("seatbelt: %s", unix.BytePtrToString(failure))
	}
	return nil
}

func describe() (mechanism string, unenforced []string) { return "Seatbelt", nil }
