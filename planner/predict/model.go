package predict

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A description is what is known of a title at some time.
type description struct {
	rates             [memories]float64 // Views a step, as each decayed count has them.
	counts, occasions [memories]float64
	age               float64 // Steps since its first view.
	audience          habits  // Of its viewers, less those of all viewers.
}

// An example is a title, and its views in the step after it was described.
type example struct {
	description
	views, weight float64
}

const (
	terms = 17
	// dispersion is that of a negative binomial law. Under Poisson's, a few hits would
	// settle the model, and they are not the titles that are hard to rank.
	dispersion = 0.05
)

// A model expects a blend of a title's rates, times a correction that is log-linear in
// its terms. With no examples, the blend is even and there is no correction.
type model struct {
	blend      [memories]float64
	correction [terms]float64
}

func (m *model) expect(d *description) float64 {
	blended := m.blended(d)
	return blended * m.factor(new(termsOf(d, blended)))
}

func (m *model) blended(d *description) float64 { return floats.Dot(m.blend[:], d.rates[:]) }

func (m *model) factor(x *[terms]float64) float64 {
	const limit = 5
	return math.Exp(max(-limit, min(floats.Dot(m.correction[:], x[:]), limit)))
}

// termsOf gives a title's size, its trends, which mean more where there are many views
// behind them, whether those came steadily or in bursts, how new it is, and its audience.
func termsOf(d *description, blended float64) [terms]float64 {
	trend := func(memory int) float64 { return math.Log((d.rates[memory]/blended + 1) / 2) }
	now, lately, ever, sure := trend(quickest), trend(quick), trend(slowest), d.counts[middling]/(d.counts[middling]+10)
	steadiness := func(memory int) float64 { return math.Log((d.occasions[memory] + 0.5) / (d.counts[memory] + 0.5)) }
	return [terms]float64{
		1, math.Log(blended), math.Log(1 + blended), math.Log(1 + 4*blended), 1 / (1 + d.counts[slowest]),
		now, lately, ever, sure * now, sure * lately, sure * ever,
		steadiness(quicker), steadiness(slow), math.Log(1 + d.occasions[quick]),
		1 / (1 + d.age), d.audience.binge, d.audience.taste,
	}
}

// memory returns the mean half-life of the blend, on a log scale.
func (m *model) memory(halfLives [memories]float64) float64 {
	var sum float64
	for i, halfLife := range halfLives {
		sum += m.blend[i] * math.Log(halfLife)
	}
	return math.Exp(sum / floats.Sum(m.blend[:]))
}

func fit(examples []example) *model {
	m := &model{}
	m.fitBlend(examples)
	m.fitCorrection(examples)
	return m
}

// fitBlend credits each view to the rates that foretold it, again and again. The
// weights stay above 0.
func (m *model) fitBlend(examples []example) {
	const rounds, priorViews = 20, 0.5
	floats.AddConst(1.0/memories, m.blend[:])
	for range rounds {
		var credited, exposed [memories]float64
		for i := range examples {
			e := &examples[i]
			blended := m.blended(&e.description)
			weight := e.weight / (1 + blended)
			floats.AddScaled(credited[:], weight*e.views/blended, e.rates[:])
			floats.AddScaled(exposed[:], weight, e.rates[:])
		}
		for i, w := range m.blend {
			m.blend[i] = (w*credited[i] + priorViews) / (exposed[i] + priorViews*memories)
		}
	}
}

// fitCorrection is a ridge regression by Newton's method, in steps of limited length.
func (m *model) fitCorrection(examples []example) {
	const rounds = 5
	viewed := 1.0
	blended, xs := make([]float64, len(examples)), make([][terms]float64, len(examples))
	for i := range examples {
		blended[i] = m.blended(&examples[i].description)
		xs[i] = termsOf(&examples[i].description, blended[i])
		viewed += min(1, examples[i].views)
	}
	ridge := 1 + (300/viewed)*(300/viewed) // A few dozen examples cannot tell so many terms apart.
	for range rounds {
		slope, curvature := make([]float64, terms), make([]float64, terms*terms)
		for i := range examples {
			e, x := &examples[i], &xs[i]
			mean := blended[i] * m.factor(x)
			spread := 1 + dispersion*mean
			floats.AddScaled(slope, e.weight*(e.views-mean)/spread, x[:])
			bend := e.weight * mean * (1 + dispersion*e.views) / (spread * spread)
			for row := range x {
				floats.AddScaled(curvature[row*terms+row:(row+1)*terms], bend*x[row], x[row:])
			}
		}
		floats.AddScaled(slope, -ridge, m.correction[:])
		for row := range terms {
			curvature[row*terms+row] += ridge
		}
		var factors mat.Cholesky
		var move mat.VecDense
		if !factors.Factorize(mat.NewSymDense(terms, curvature)) || factors.SolveVecTo(&move, mat.NewVecDense(terms, slope)) != nil {
			return // The correction so far stands.
		}
		floats.AddScaled(m.correction[:], 1/max(1, mat.Norm(&move, math.Inf(1))), move.RawVector().Data)
	}
}
