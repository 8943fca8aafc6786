// A build cache in layers, for GOCACHEPROG. Go's own cache is one folder that it must be able to write,
// so it can't hold a prebuilt standard library on a read-only root.
//
// Usage: go-layered-cache WRITABLE [READ_ONLY...]
//
// In a layer, each output is a file named by its id, and each action is a link to its output.
package main

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"
)

type request struct {
	ID       int64
	Command  string
	ActionID []byte
	OutputID []byte
	BodySize int64
}

type response struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

func actionPath(layer string, id []byte) string {
	return filepath.Join(layer, hex.EncodeToString(id)+"-action")
}

func get(layers []string, asked request) response {
	for _, layer := range layers {
		name, err := os.Readlink(actionPath(layer, asked.ActionID))
		if err != nil {
			continue
		}
		path := filepath.Join(layer, name)
		id, idErr := hex.DecodeString(name)
		if info, err := os.Stat(path); err == nil && idErr == nil {
			written := info.ModTime()
			return response{OutputID: id, Size: info.Size(), Time: &written, DiskPath: path}
		}
	}
	return response{Miss: true}
}

// Both entries appear by a rename, because several go commands may share the layer.
func put(layer string, asked request, body []byte) (string, error) {
	if err := os.MkdirAll(layer, 0o755); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(layer, "new")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	name := hex.EncodeToString(asked.OutputID)
	path, output, link := filepath.Join(layer, name), filepath.Join(staging, "output"), filepath.Join(staging, "link")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(output, body, 0o644); err != nil {
			return "", err
		}
		if err := os.Rename(output, path); err != nil {
			return "", err
		}
	}
	if err := os.Symlink(name, link); err != nil {
		return "", err
	}
	return path, os.Rename(link, actionPath(layer, asked.ActionID))
}

func main() {
	layers := os.Args[1:]
	in, out := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout)
	answer := response{KnownCommands: []string{"get", "put", "close"}}
	for out.Encode(answer) == nil {
		var asked request
		var body []byte
		err := in.Decode(&asked)
		if err == nil && asked.BodySize > 0 {
			err = in.Decode(&body)
		}
		if err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		answer = response{}
		switch asked.Command {
		case "get":
			answer = get(layers, asked)
		case "put":
			if answer.DiskPath, err = put(layers[0], asked, body); err != nil {
				answer.Err = err.Error()
			}
		}
		answer.ID = asked.ID
	}
}
