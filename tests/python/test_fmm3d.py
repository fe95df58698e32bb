"""`farfold.fmm3d` against `fmm3dpy`."""

import itertools

import farfold as ff
import numpy as np
import pytest
from farfold import fmm3d
from support import error, need_gpu, refused, uniform

EPS = 1e-5
SOURCES, TARGETS = uniform(1, 3, 150), uniform(2, 3, 70)
FIELDS = [name for name in vars(fmm3d.Output) if not name.startswith("_") and name != "ier"]
STOKES = [("stoklet",), ("strslet", "strsvec"), ("rotlet", "rotvec"), ("doublet", "doubvec")]


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        need_gpu()
    return request.param


@pytest.fixture
def original():
    return pytest.importorskip("fmm3dpy")


def strengths(names, nd, dtype, count=SOURCES.shape[1]):
    made = {}
    for seed, name in enumerate(names):
        shape = ((nd,) if nd > 1 else ()) + (() if "charge" in name else (3,)) + (count,)
        made[name] = uniform(seed, *shape) + (
            1j * uniform(seed + 9, *shape) if dtype is complex else 0
        )
    return made


def subsets(groups):
    for size in range(1, len(groups) + 1):
        for chosen in itertools.combinations(groups, size):
            yield [name for group in chosen for name in group]


def expect_same(ours, theirs, bound):
    assert ours.ier == theirs.ier == 0
    assert any(getattr(theirs, name) is not None for name in FIELDS)
    for name in FIELDS:
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert (mine is None) == (other is None), name
        if other is not None:
            assert (mine.dtype, mine.shape, mine.flags.f_contiguous) == (
                other.dtype,
                other.shape,
                True,
            )
            # Rotlets have no pressure, gradients no curl, and curls no divergence.
            scale = max(np.linalg.norm(other), 1e-6 / bound)
            assert np.linalg.norm(mine - other) <= bound * scale, name


@pytest.mark.parametrize("nd", [1, 2])
@pytest.mark.parametrize("zk", [None, 3.0, 2 + 1j])
def test_potentials_match_for_all_flags(original, device, nd, zk):
    fast, direct = ("lfmm3d", "l3ddir") if zk is None else ("hfmm3d", "h3ddir")
    common = {"sources": SOURCES, "nd": nd} | ({} if zk is None else {"zk": zk})
    for names, level in itertools.product(
        subsets([["charges"], ["dipvec"]]), (1, 2) if zk else (1, 2, 3)
    ):
        given = common | strengths(names, nd, complex if zk else float)
        at_targets = {"targets": TARGETS, "pgt": level}
        for where in ({"pg": level}, at_targets, at_targets | {"pg": level}):
            ours = getattr(fmm3d, fast)(eps=EPS, device=device, **given, **where)
            expect_same(ours, getattr(original, fast)(eps=1e-9, **given, **where), EPS)
        ours, theirs = (
            getattr(module, direct)(**given, **at_targets) for module in (fmm3d, original)
        )
        expect_same(ours, theirs, 1e-12)


@pytest.mark.parametrize("nd", [1, 2])
def test_stokes_matches_for_all_flags(original, device, nd):
    for names in subsets(STOKES):
        given = {"sources": SOURCES, "targets": TARGETS, "nd": nd} | strengths(names, nd, float)
        whole = original.stfmm3d(eps=1e-9, ifppreg=3, ifppregtarg=3, **given)
        expect_same(fmm3d.st3ddir(eps=EPS, ifppreg=3, ifppregtarg=3, **given), whole, 1e-7)
        for first, second in list(itertools.product(range(4), repeat=2))[1:]:
            flags = {"ifppreg": first, "ifppregtarg": second}
            theirs = original.stfmm3d(eps=1e-9, **given, **flags)
            expect_same(fmm3d.stfmm3d(eps=EPS, device=device, **given, **flags), theirs, EPS)


@pytest.mark.parametrize("nd", [1, 2])
def test_maxwell_matches_for_all_flags(original, device, nd):
    flags = list(subsets([["ifE"], ["ifcurlE"], ["ifdivE"]]))
    for names, asked in itertools.product(
        subsets([["h_current"], ["e_current"], ["e_charge"]]), flags
    ):
        given = {"zk": 2 + 0.3j, "sources": SOURCES, "targets": TARGETS, "nd": nd}
        given |= strengths(names, nd, complex) | dict.fromkeys(asked, 1)
        theirs = original.emfmm3d(eps=1e-9, **given)
        expect_same(fmm3d.emfmm3d(eps=EPS, device=device, **given), theirs, EPS)
        expect_same(fmm3d.em3ddir(eps=EPS, **given), theirs, 1e-7)


CASES = {
    "lfmm3d": ("l3ddir", ["charges", "dipvec"], float, {"pgt": 2}),
    "hfmm3d": ("h3ddir", ["charges", "dipvec"], complex, {"pgt": 2, "zk": 30.0}),
    "stfmm3d": ("st3ddir", [name for group in STOKES for name in group], float, {"ifppregtarg": 3}),
    "emfmm3d": (
        "em3ddir",
        ["h_current", "e_current", "e_charge"],
        complex,
        {"zk": 4.0, "ifE": 1, "ifcurlE": 1, "ifdivE": 1},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_many_points_take_the_fmm_and_keep_its_set_up(device, name):
    direct, names, dtype, flags = CASES[name]
    count = 20_000 if device == "cpu" else 200_000
    targets = uniform(4, 3, count)
    given = {"sources": uniform(3, 3, count)} | strengths(names, 1, dtype, count) | flags
    exact = getattr(fmm3d, direct)(targets=targets[:, :300], **given)
    sizes = []
    for _ in range(3):
        out = getattr(fmm3d, name)(eps=1e-3, targets=targets, device=device, **given)
        sizes.append(ff.cache_bytes())
    assert sizes[2] <= sizes[1]
    for field, values in vars(exact).items():
        # Direct sums would be far closer.
        assert 1e-10 < error(getattr(out, field)[..., :300], values) < 2e-3, field


@pytest.mark.parametrize("eps", [-1, 0, 1e-20, 0.5e-12, 0.5, 7])
def test_any_eps_is_served(eps):
    given = {"sources": SOURCES, "targets": TARGETS, "charges": SOURCES[0], "pgt": 1}
    exact = fmm3d.l3ddir(**given).pottarg
    assert error(fmm3d.lfmm3d(eps=eps, **given).pottarg, exact) <= max(eps, 1e-12)


def test_waves_may_grow_or_stand_still():
    distances = np.linalg.norm(TARGETS[:, :, None] - SOURCES[:, None], axis=0)
    for zk in (0, 2 - 0.5j, -3):
        exact = np.exp(1j * zk * distances) / (4 * np.pi * distances) @ SOURCES[0]
        out = fmm3d.hfmm3d(
            eps=EPS, zk=zk, sources=SOURCES, targets=TARGETS, charges=SOURCES[0], pgt=1
        )
        assert error(out.pottarg, exact) < EPS


def test_pairs_that_differ_by_rounding_add_nothing(original, device):
    sources = np.hstack([SOURCES, np.nextafter(SOURCES[:, :50], 2)])
    given = {"sources": sources, "targets": np.nextafter(SOURCES, -2), "pg": 2, "pgt": 2}
    given |= strengths(["charges"], 1, float, 200)
    expect_same(
        fmm3d.lfmm3d(eps=EPS, device=device, **given), original.lfmm3d(eps=1e-9, **given), EPS
    )


def test_direct_sums_drop_the_pairs_within_thresh(original):
    for thresh, targets in ((0.3, TARGETS), (1e-16, SOURCES), (0, SOURCES)):
        given = {"sources": SOURCES, "targets": targets, "pgt": 2, "thresh": thresh, "zk": 2.0}
        given |= strengths(["charges", "dipvec"], 1, complex)
        exact = original.h3ddir(**given | {"thresh": max(thresh, 1e-16)})
        expect_same(fmm3d.h3ddir(**given), exact, 1e-12)


def test_points_that_change_in_place_are_new_points():
    sources = np.asfortranarray(SOURCES)
    first = fmm3d.lfmm3d(eps=EPS, sources=sources, charges=SOURCES[0], pg=1).pot
    sources *= 2
    assert (
        error(2 * fmm3d.lfmm3d(eps=EPS, sources=sources, charges=SOURCES[0], pg=1).pot, first) < EPS
    )


def test_comperr_matches(original):
    given = {"eps": EPS, "sources": SOURCES, "targets": TARGETS, "pg": 3, "pgt": 3, "nd": 2}
    out = fmm3d.lfmm3d(charges=SOURCES[:2], **given)
    other = fmm3d.lfmm3d(charges=SOURCES[:2] + 0.1, **given)
    vars(other).update({name: values[..., :9] for name, values in vars(other).items()})
    for pg, pgt in list(itertools.product(range(4), repeat=2))[1:]:
        flags = {"ntest": 9, "out": out, "outex": other, "pg": pg, "pgt": pgt, "nd": 2}
        assert fmm3d.comperr(**flags) == pytest.approx(original.comperr(**flags))


def test_loose_types_are_taken_as_the_original_takes_them(original):
    given = {"eps": EPS, "zk": np.array([2 + 0j]), "sources": SOURCES, "charges": SOURCES[:1].T}
    expect_same(fmm3d.hfmm3d(pg=1.0, nd=1.0, **given), original.hfmm3d(pg=1, **given), 2 * EPS)


def test_one_point_needs_no_axis_and_nothing_asked_gives_nothing(capfd):
    out = fmm3d.lfmm3d(eps=EPS, sources=[0, 0, 0], charges=[1], targets=[0, 2, 0], pgt=1)
    assert out.pottarg == pytest.approx([1 / (8 * np.pi)])
    for given in ({"charges": SOURCES[0]}, {"pg": 1}, {"charges": SOURCES[0], "pgt": 1}):
        assert vars(fmm3d.lfmm3d(eps=EPS, sources=SOURCES, **given)) == {}
    empty = np.empty((3, 0))
    out = fmm3d.stfmm3d(
        eps=EPS, sources=empty, stoklet=empty, targets=TARGETS, ifppreg=1, ifppregtarg=2
    )
    assert out.pot.shape == (1, 3, 0)
    assert not out.pretarg.any()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"sources": SOURCES.T}, "invalid_argument", r"sources has shape \(150, 3\)"),
        ({"sources": SOURCES * np.inf}, "not_finite", "sources"),
        ({"charges": SOURCES[:2]}, "invalid_argument", r"nd is 1 .* shape \(150,\)"),
        ({"charges": 1j * SOURCES[0]}, "invalid_argument", "charges must hold float"),
        ({"pg": 4}, "invalid_argument", "pg is 4"),
        ({"nd": 0}, "invalid_argument", "nd is 0"),
        ({"eps": np.nan}, "invalid_argument", "eps is NaN"),
        ({"device": "tpu"}, "invalid_argument", "device is 'tpu'"),
    ],
)
def test_bad_input_is_named(change, code, message):
    with refused(code, message):
        fmm3d.lfmm3d(**{"eps": EPS, "sources": SOURCES, "charges": SOURCES[0], "pg": 1} | change)


def test_the_environment_names_the_device(monkeypatch):
    given = {"eps": EPS, "sources": SOURCES, "charges": SOURCES[0], "pg": 1}
    monkeypatch.setenv("FARFOLD_DEVICE", "cuda:99")
    with refused("no_device", "99"):
        fmm3d.lfmm3d(**given)
    on_cpu = fmm3d.lfmm3d(**given, device="cpu").pot
    monkeypatch.setenv("FARFOLD_DEVICE", "cpu")
    assert np.array_equal(fmm3d.lfmm3d(**given).pot, on_cpu)
    monkeypatch.setenv("FARFOLD_DEVICE", "gpu")
    with refused("invalid_argument", "FARFOLD_DEVICE is 'gpu'"):
        fmm3d.lfmm3d(**given)
