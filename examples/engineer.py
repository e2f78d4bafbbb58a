"""A recommender from start to finish: judge it, fit and save it, serve it from another process, and update it.

python examples/engineer.py          # writes ratings.npz to the current folder, and starts the next command
python examples/engineer.py serve    # needs only ratings.npz
"""

import subprocess
import sys

import numpy as np
import pandas as pd

import rankfill

MODEL = "ratings.npz"
GENRES = np.array(["comedy", "drama", "horror"])


def made_up_log():
    """1,000 users rate films over 100 days, mostly from the genre that they like. comedy0 comes out on the last day."""
    rng = np.random.default_rng(0)
    is_own = np.arange(1000)[:, None] % 3 == np.arange(300) % 3
    users, films = np.nonzero(rng.random(is_own.shape) < np.where(is_own, 0.25, 0.03) * np.linspace(1.7, 0.3, 300))
    liking = 2.7 + 1.2 * is_own[users, films] + rng.normal(0, 0.4, 300)[films] + rng.normal(0, 0.6, len(users))
    return pd.DataFrame(
        {
            "user": [f"user{user}" for user in users],
            "film": [f"{GENRES[film % 3]}{film}" for film in films],
            "stars": liking.round().clip(1, 5),
            "day": np.where(films == 0, 100, rng.integers(1, 101, len(users))),
        }
    )


def ratings(log, today):
    """All the ratings so far. One counts half as much after 200 days."""
    log = log[log.day <= today]
    return rankfill.Observations.from_labels(log.user, log.film, log.stars, weights=0.5 ** ((today - log.day) / 200))


def train(log):
    print(rankfill.evaluate(ratings(log, 99)).lists, end="\n\n")
    fit = rankfill.complete(ratings(log, 99))
    fit.save(MODEL)
    print(fit.summary(), end="\n\n", flush=True)


def serve():
    model = rankfill.load(MODEL)
    users = ["user1", "user2", "stranger"]
    lists = model.top(users, n=10)
    for user, films in zip(users, lists.cols, strict=True):
        print(f"{user}:", *films)
    print(f"Unknown users, who got the popular list: {lists.unknown}")

    in_stock = [film for film in model.col_labels if not film.startswith("drama")]
    print("In stock for user1:", *model.top("user1", n=5, among=in_stock, exclude=["horror2"]).cols)
    print("Like horror2:", *model.similar("horror2", n=5).cols)

    # A new user, who likes three comedies. The films are not fitted again.
    newcomer = model.fold_in({"comedy3": 5, "comedy42": 5, "comedy78": 4})  # one row, at position 0
    films = newcomer.top(0, n=10).cols
    stars, (low, high) = newcomer.predict(0, films[0]), newcomer.interval(0, films[0])
    print("newcomer:", *films)
    print(f"Their rating of {films[0]} should be {stars:.1f}; nine times in ten, {low:.1f} to {high:.1f}.\n")


def update(log):
    model = rankfill.load(MODEL)
    users, films = model.embeddings()  # for a vector index

    # During the day, a new film gets a vector from its first viewers.
    first = log[log.film == "comedy0"].head(10)
    new = model.fold_in(rankfill.Observations.from_labels(first.user, first.film, first.stars), axis="columns")
    print("Nearest to the new film:", *model.col_labels[np.argsort(films @ -new.embeddings()[1][0])[:5]])

    # At night the model takes in the day's ratings, and the vectors in the index stay valid.
    fit = rankfill.complete(ratings(log, 100), start=model)
    fit.save(MODEL)
    moved = np.linalg.norm(fit.embeddings()[0] - users) / np.linalg.norm(users)
    print(f"Updated in {fit.n_iter} sweeps, which moved the users' vectors by {moved:.0%}.")


if sys.argv[1:] == ["serve"]:
    serve()
else:
    log = made_up_log()
    train(log)
    subprocess.run([sys.executable, __file__, "serve"], check=True)
    update(log)
