package schedule

import (
	"cmp"
	"slices"
)

type worker struct {
	Worker
	machine            *machineType // Nil until it joins.
	present            bool
	load               Load
	running, suspended []*task
}

func (w *worker) free() bool { return w.present && len(w.running) < w.Slots }

// full is false for a worker that has more tasks than slots, as after they were lowered.
func (w *worker) full() bool { return len(w.running) == w.Slots }

type machineType struct {
	name         string
	index        int // In Cluster.types.
	slots        int // Of the workers that are present.
	price, speed float64
}

func (c *Cluster) worker(name string) *worker {
	w := c.workers[name]
	if w == nil {
		w = &worker{Name: name}
		c.workers[name] = w
	}
	return w
}

func (c *Cluster) machineType(name string) *machineType {
	i := slices.IndexFunc(c.types, func(m *machineType) bool { return m.name == name })
	if i < 0 {
		i, c.types = len(c.types), append(c.types, &machineType{name: name, index: len(c.types)})
	}
	return c.types[i]
}

// presentTypes returns those that have slots.
func (c *Cluster) presentTypes() []*machineType {
	return slices.DeleteFunc(slices.Clone(c.types), func(m *machineType) bool { return m.slots == 0 })
}

// Join adds a worker, or changes one, whose running tasks go on. With no slots it gets no
// more, and those that are suspended on it, which could never resume, are pending again.
func (c *Cluster) Join(now float64, spec Worker) {
	c.tick(now)
	w := c.worker(spec.Name)
	c.setPresent(w, false)
	spec.Slots = max(spec.Slots, 0)
	w.Worker, w.machine = spec, c.machineType(spec.Type)
	w.machine.price, w.machine.speed = max(spec.Price, 0), cmp.Or(max(spec.Speed, 0), 1)
	c.setPresent(w, true)
	for w.Slots == 0 && len(w.suspended) > 0 {
		c.drop(w.suspended[0])
	}
}

// Leave removes a worker, and returns its tasks, which are pending again.
func (c *Cluster) Leave(now float64, name string) (lost []TaskID) {
	c.tick(now)
	w := c.workers[name]
	if w == nil {
		return nil
	}
	c.setPresent(w, false)
	for _, t := range slices.Concat(w.running, w.suspended) {
		c.move(t, pending, nil)
		lost = append(lost, t.id())
	}
	c.actions = slices.DeleteFunc(c.actions, func(a Action) bool { return a.Worker == name })
	return lost
}

func (c *Cluster) setPresent(w *worker, present bool) {
	if w.present == present {
		return
	}
	change := w.Slots
	if !present {
		change = -change
	}
	w.present = present
	w.machine.slots += change
	c.slots += change
	c.changes++
	c.requeue(w)
}

// requeue puts a worker at the back of the idle ones, if it is one.
func (c *Cluster) requeue(w *worker) {
	if c.idle = without(c.idle, w); w.free() {
		c.idle = append(c.idle, w)
	}
}

// SetLoad says how busy a worker's machine is.
func (c *Cluster) SetLoad(name string, load Load) {
	if w := c.workers[name]; w != nil {
		w.load = load
	}
}

// Holds says that a worker has come by a task's input since the job was submitted.
func (c *Cluster) Holds(name string, id TaskID) {
	if t := c.find(id); t != nil {
		t.heldBy(c.worker(name))
	}
}

// without keeps the order of the rest.
func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
