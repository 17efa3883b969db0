package schedule

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A cell is a known entry of a matrix.
type cell struct {
	row, column int
	value       float64
}

// complete fills in a matrix of which some cells are known, as
//
//	value = ofRow + ofColumn + Q[row]·P[column]
//
// The first two terms are a program's length and a machine's speed. Q and P are how the
// two suit each other. They start as the SVD of what the first two leave unexplained, with
// 0 for the unknown, and gradient descent then fits them to the known cells alone.
func complete(known []cell, rows, columns, rank int) *mat.Dense {
	const epochs, rate, shrink = 100, 0.1, 0.01
	dense := denseRows(known, rows)
	ofRow, ofColumn := offsets(known, dense, rows, columns)
	whole := mat.NewDense(rows, columns, nil)
	for _, c := range dense {
		whole.Set(c.row, c.column, c.value-ofRow[c.row]-ofColumn[c.column])
	}
	q, p := factors(whole, min(rank, rows, columns))
	for range epochs {
		for _, c := range known {
			qr, pc := q.RawRowView(c.row), p.RawRowView(c.column)
			miss := c.value - ofRow[c.row] - ofColumn[c.column] - floats.Dot(qr, pc)
			miss = max(-1, min(miss, 1)) // One wild timing must not make the descent diverge.
			ofRow[c.row] += rate * miss
			ofColumn[c.column] += rate * miss / 10
			for k := range qr {
				qr[k], pc[k] = qr[k]+rate*(miss*pc[k]-shrink*qr[k]), pc[k]+rate*(miss*qr[k]-shrink*pc[k])
			}
		}
	}
	whole.Mul(q, p.T())
	whole.Apply(func(row, column int, v float64) float64 { return v + ofRow[row] + ofColumn[column] }, whole)
	return whole
}

// denseRows returns the cells of the rows that are best known. Only they start the fit: a
// sparse row would get a factor of its own, which matches it and predicts nothing.
func denseRows(known []cell, rows int) []cell {
	cells := make([]int, rows)
	for _, c := range known {
		cells[c.row]++
	}
	fullest := slices.Max(cells)
	return slices.DeleteFunc(slices.Clone(known), func(c cell) bool { return 2*cells[c.row] <= fullest })
}

// offsets fits the terms of rows and of columns in turn.
func offsets(known, dense []cell, rows, columns int) (ofRow, ofColumn []float64) {
	ofRow, ofColumn = make([]float64, rows), make([]float64, columns)
	refit := func(terms []float64, cells []cell, of func(cell) int) {
		sums, counts := make([]float64, len(terms)), make([]float64, len(terms))
		for _, c := range cells {
			sums[of(c)] += c.value - ofRow[c.row] - ofColumn[c.column]
			counts[of(c)]++
		}
		for i := range terms {
			terms[i] += sums[i] / max(counts[i], 1)
		}
	}
	for range 10 {
		refit(ofRow, known, func(c cell) int { return c.row })
		refit(ofColumn, dense, func(c cell) int { return c.column })
	}
	return ofRow, ofColumn
}

// factors returns the first columns of U and V, each with the root of its singular value.
func factors(m *mat.Dense, rank int) (q, p *mat.Dense) {
	rows, columns := m.Dims()
	q, p = mat.NewDense(rows, rank, nil), mat.NewDense(columns, rank, nil)
	var svd mat.SVD
	if !svd.Factorize(m, mat.SVDThin) {
		return q, p
	}
	var u, v mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	values := svd.Values(nil)
	scaled := func(_, k int, x float64) float64 { return x * math.Sqrt(values[k]) }
	q.Apply(scaled, u.Slice(0, rows, 0, rank))
	p.Apply(scaled, v.Slice(0, columns, 0, rank))
	return q, p
}
