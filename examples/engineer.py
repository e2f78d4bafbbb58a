"""Fit ratings and save the model; then serve top-ten lists and a new user from another process.

python examples/engineer.py          # fits, writes ratings.npz to the current folder, and starts the next command
python examples/engineer.py serve    # needs only ratings.npz
"""

import subprocess
import sys

import numpy as np

import rankfill

MODEL = "ratings.npz"


def made_up_ratings():
    """1,000 users rate about 40 of 300 films each, from 1 to 5. Films 0-99 are comedies; some users love those."""
    rng = np.random.default_rng(0)
    users, films = np.nonzero(rng.random((1000, 300)) < 0.13)
    tastes, traits = rng.standard_normal((1000, 3)), 0.3 * rng.standard_normal((300, 3))
    traits[:, 0] += np.where(np.arange(300) < 100, 0.8, -0.4)
    liking = 3.3 + np.sum(tastes[users] * traits[films], axis=1) + 0.5 * rng.standard_normal(len(users))
    return [f"user{user}" for user in users], [f"film{film}" for film in films], liking.round().clip(1, 5)


def train():
    fit = rankfill.complete(rankfill.Observations.from_labels(*made_up_ratings()))
    print(fit.summary(), end="\n\n", flush=True)
    fit.save(MODEL)


def serve():
    model = rankfill.load(MODEL)
    users = ["user1", "user2"]
    for user, films in zip(users, model.top(users, n=10).cols, strict=True):
        print(f"{user}:", *films)

    # A new user, who likes three comedies and dislikes two other films. The films are not fitted again.
    ratings = {"film3": 5, "film40": 5, "film77": 4, "film150": 2, "film260": 1}
    newcomer = model.fold_in(ratings)  # one row, at position 0
    films, scores = newcomer.top(0, n=10)
    low, high = newcomer.interval(0, films[0])
    print("newcomer:", *films)
    print(f"Their rating of {films[0]} should be {scores[0]:.1f}; nine times in ten, {low:.1f} to {high:.1f}.")


if sys.argv[1:] == ["serve"]:
    serve()
else:
    train()
    subprocess.run([sys.executable, __file__, "serve"], check=True)
