// Package durable writes small files so that they survive a power cut.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file new contents, all or nothing, readable by its owner alone.
func Replace(path string, text []byte) error {
	next := path + ".new"
	if err := write(next, os.O_CREATE|os.O_TRUNC, text); err != nil {
		return err
	}
	if err := os.Rename(next, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Append adds to a file that exists.
func Append(path string, text []byte) error { return write(path, os.O_APPEND, text) }

func write(path string, flags int, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}
