package server_test

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/headcount/headcount/server"
)

func Example() {
	data, err := os.MkdirTemp("", "headcount")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(data) }()

	s, err := server.New(server.Config{Data: data, HTTP: "127.0.0.1:0", AdminToken: "secret"})
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()

	answer, err := http.Get(s.URL() + "/readyz")
	if err != nil {
		panic(err)
	}
	fmt.Println(answer.Status, answer.Body.Close())
	stop()
	fmt.Println(<-stopped)
	// Output:
	// 200 OK <nil>
	// <nil>
}
