package jobs

import (
	"context"
	"crypto/rand"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Store is a Storer.
func (f Folder) Store(stored []byte) (string, error) {
	name := rand.Text()
	return name, os.WriteFile(f.Path(name), stored, 0o600)
}

// Local runs a job in this process, on all cores, and returns its result. Its input,
// and what it makes, are in a folder.
func (s *Spec) Local(ctx context.Context, dir Folder, progress func(number int, stage *Stage)) (result []Blob, _ error) {
	for number, stage := 0, s.Next(nil); stage != nil; number, stage = number+1, s.Next(stage) {
		progress(number, stage)
		for _, phase := range [][2]int{{0, len(stage.Inputs)}, {len(stage.Inputs), len(stage.Done)}} {
			tasks, ctx := errgroup.WithContext(ctx)
			tasks.SetLimit(runtime.GOMAXPROCS(0))
			for i := phase[0]; i < phase[1]; i++ {
				task := stage.Task(i, s.Settings)
				tasks.Go(func() (err error) {
					stage.Done[i], err = task.Run(ctx, dir, rand.Text(), func(float64) {})
					return err
				})
			}
			if err := tasks.Wait(); err != nil {
				return nil, err
			}
		}
		for _, outcome := range stage.Done[:len(stage.Inputs)] {
			for part := range stage.Reduces {
				_ = os.Remove(dir.Path(outcome.Blob(part).Name))
			}
		}
		for _, used := range result {
			_ = os.Remove(dir.Path(used.Name))
		}
		result = stage.Outputs()
	}
	return result, nil
}
