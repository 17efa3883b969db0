package predict

import (
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// longestRow limits the titles of a user, and the users of a title, that filtering
// follows. Its work grows with the square of them.
const longestRow = 500

// A Matrix says who has watched what, however often.
type Matrix struct {
	Titles [][]int32 // Of each user, the latest first.
	Users  [][]int32 // Of each title, the latest first.
	Region []int32   // Of each user's latest view, or -1.
}

// NewMatrix returns the matrix of all of a log's views.
func NewMatrix(log *demand.Log) *Matrix {
	m := &Matrix{
		Titles: rowsOf(log.Views, log.Users, len(log.Titles), func(v demand.View) (int32, int32) { return v.User, v.Title }),
		Users:  rowsOf(log.Views, len(log.Titles), log.Users, func(v demand.View) (int32, int32) { return v.Title, v.User }),
		Region: slices.Repeat([]int32{-1}, log.Users),
	}
	for _, v := range log.Views {
		m.Region[v.User] = v.Region
	}
	return m
}

// rowsOf lists the distinct columns of each row, the latest first.
func rowsOf(views []demand.View, height, width int, cell func(demand.View) (row, column int32)) [][]int32 {
	lengths := make([]int32, height)
	for _, v := range views {
		row, _ := cell(v)
		lengths[row]++
	}
	rows, room := make([][]int32, height), make([]int32, len(views))
	for row, length := range lengths {
		rows[row], room = room[:0:length], room[length:]
	}
	for _, v := range slices.Backward(views) {
		row, column := cell(v)
		rows[row] = append(rows[row], column)
	}
	seenIn := slices.Repeat([]int{-1}, width)
	for row := range rows {
		rows[row] = slices.DeleteFunc(rows[row], func(column int32) bool {
			again := seenIn[column] == row
			seenIn[column] = row
			return again
		})
	}
	return rows
}

func latest(row []int32) []int32 { return row[:min(len(row), longestRow)] }

// A Similarity finds the titles that share the most viewers with a title. It serves
// one goroutine; a Matrix serves any number of them.
type Similarity struct {
	rows, columns [][]int32
	scale         []float64 // Of each row: one over its norm.
	shared        tally
}

// ItemSimilarity compares titles by the cosine of their columns in a matrix.
func ItemSimilarity(m *Matrix) *Similarity { return newSimilarity(m.Users, m.Titles) }

func newSimilarity(rows, columns [][]int32) *Similarity {
	s := &Similarity{rows, columns, make([]float64, len(rows)), tally{scores: make([]float64, len(rows))}}
	for i, row := range rows {
		s.scale[i] = 1 / math.Sqrt(float64(max(1, len(row))))
	}
	return s
}

// Nearest returns the k titles that share the most viewers with one, and their cosines.
// To choose by cosine would fill the list with titles that have a single viewer.
func (s *Similarity) Nearest(to int32, k int) []Scored {
	s.count(to)
	nearest := s.shared.drain(k, []int32{to}, nil)
	for i, n := range nearest {
		nearest[i].Score *= s.scale[n.Title]
	}
	return nearest
}

// closest returns the k others with the highest cosines.
func (s *Similarity) closest(to int32, k int) []Scored {
	s.count(to)
	return s.shared.drain(k, []int32{to}, s.scale)
}

// count tallies the columns that each row shares with one, over the norm of that one.
func (s *Similarity) count(to int32) {
	sample := latest(s.rows[to])
	each := s.scale[to] * float64(len(s.rows[to])) / float64(max(1, len(sample)))
	for _, column := range sample {
		for _, other := range latest(s.columns[column]) {
			s.shared.add(other, each)
		}
	}
}
