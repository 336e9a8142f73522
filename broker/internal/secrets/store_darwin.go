//go:build cgo

package secrets

import (
	"context"
	"errors"

	"github.com/keybase/go-keychain"
)

// Store names the secret store in messages.
const Store = "Keychain"

const advice = "The owner must unlock the login keychain and allow devrunner in its dialog, which returns after each upgrade."

func item() keychain.Item {
	query := keychain.NewItem()
	query.SetSecClass(keychain.SecClassGenericPassword)
	query.SetService(service)
	query.SetAccount(account)
	return query
}

func exists(context.Context) (bool, error) {
	query := item()
	query.SetMatchLimit(keychain.MatchLimitOne)
	query.SetReturnAttributes(true)
	found, err := keychain.QueryItem(query)
	return len(found) > 0, err
}

func read(context.Context) ([]byte, error) {
	return keychain.GetGenericPassword(service, account, "", "")
}

func write(_ context.Context, token []byte) error {
	err := keychain.AddItem(keychain.NewGenericPassword(service, account, label, token, ""))
	if !errors.Is(err, keychain.ErrorDuplicateItem) {
		return err
	}
	update := keychain.NewItem()
	update.SetData(token)
	return keychain.UpdateItem(item(), update)
}

func remove(context.Context) error {
	if err := keychain.DeleteItem(item()); !errors.Is(err, keychain.ErrorItemNotFound) {
		return err
	}
	return nil
}
