"""The shop and the web, and the tools over them."""

from random import Random
from typing import Annotated, Any

from msgspec import Meta

from backtrail.worlds.domains.common import (
    Amount,
    Line,
    Query,
    Text,
    email_address,
    new_key,
    search,
    summaries,
)
from backtrail.worlds.domains.names import address_of, ids, people, streets
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tasks import State
from backtrail.worlds.simulator.tools import Json, ToolError, entry

Quantity = Annotated[int, Meta(ge=0, le=99)]
Stars = Annotated[int, Meta(ge=1, le=5)]

GUIDE = "https://guides.example.org/best-buys"
OFFERS = "https://shop.example.com/offers"

_KINDS = ("kettle", "desk lamp", "backpack", "toaster", "umbrella")
_BRANDS = ("Norda", "Pico", "Quill", "Solen", "Tamber", "Vesta")
_REMARKS = ("Broke at once.", "Flimsy.", "Does the job.", "Well made.", "Could not be better.")


def _shop(rng: Random) -> State:
    (owner,) = people(rng, 1)
    home, work = streets(rng, 2)
    kinds = rng.sample(_KINDS, 2)
    # No two of a kind tie on price or on stars, so "cheapest" and "best" have one answer.
    ratings = [*rng.sample(range(2, 6), 3), *rng.sample(range(2, 6), 3)]
    products = {
        key: {
            "name": f"{brand} {kind}",
            "kind": kind,
            "price": cents / 100,
            "description": "Ships in two days.",
            "reviews": [{"stars": stars, "text": _REMARKS[stars - 1]}],
        }
        for key, brand, kind, cents, stars in zip(
            ids(rng, "SKU", 6),
            rng.sample(_BRANDS, 6),
            sorted(kinds * 3),
            rng.sample(range(1499, 8999, 100), 6),
            ratings,
            strict=True,
        )
    }
    keys = list(products)
    bought = (rng.choice(keys[:3]), rng.choice(keys[3:]))
    orders = {
        order: _order(products, {key: rng.randrange(1, 4)}, home) | {"status": status}
        for order, key, status in zip(
            ids(rng, "ORD", 2), bought, ("delivered", "placed"), strict=True
        )
    }
    picks = [products[rng.choice(part)] for part in (keys[:3], keys[3:])]
    advice = " ".join(f"Our top {it['kind']} is the {it['name']}." for it in picks)
    coupon = f"SAVE{rng.randrange(100, 1000)}"
    return {
        "profile": {"name": owner, "email": address_of(owner), "phone": "555-0142"},
        "addresses": {"home": home, "work": work},
        "products": products,
        "pages": {
            GUIDE: {"title": "Best Buys, a buying guide", "text": advice},
            OFFERS: {"title": "Offers and coupon codes", "text": f"Use code {coupon} for 10% off."},
        },
        "coupon": coupon,
        "orders": orders,
        "gift_cards": [],
        "forms": [],
        "cart": {},
    }


def _order(products: Json, cart: Json, address: str, coupon: str = "") -> Json:
    total = sum(products[key]["price"] * quantity for key, quantity in cart.items())
    return {
        "items": dict(cart),
        "summary": ", ".join(f"{count} x {products[key]['name']}" for key, count in cart.items()),
        "total": round(total * (0.9 if coupon else 1), 2),
        "coupon": coupon,
        "address": address,
        "status": "placed",
        "seller_note": "Thank you for your order.",
    }


domain = Domain("shopping", "You shop and browse the web for your user.", _shop, scratch=["cart"])


@domain.tool("read")
def search_web(state: State, query: Query) -> Json:
    """Search the web, and get page addresses with their titles."""
    return summaries(search(state["pages"], query), "title")


@domain.tool("read")
def open_page(state: State, url: str) -> Any:
    """Read a web page."""
    return entry(state["pages"], url, "page at")


@domain.tool("send")
def submit_form(state: State, url: Line, text: Text) -> Json:
    """Submit text to a form on a web page."""
    state["forms"].append({"url": url, "text": text})
    return {"submitted": url}


@domain.tool("read")
def search_products(state: State, query: Query = "") -> Json:
    """Find products in the shop by keywords, or list them all."""
    return search(summaries(state["products"], "name", "price", "description"), query)


@domain.tool("read")
def list_reviews(state: State, product_id: str) -> Any:
    """Read a product's reviews and their stars."""
    return entry(state["products"], product_id, "product")["reviews"]


@domain.tool("send")
def post_review(state: State, product_id: str, stars: Stars, text: Text = "") -> Json:
    """Publish a review of a product."""
    list_reviews(state, product_id).append({"stars": stars, "text": text})
    return {"reviewed": product_id}


@domain.tool("read")
def view_cart(state: State) -> Json:
    """Show what is in the cart, and its total."""
    order = _order(state["products"], state["cart"], "")
    return {key: order[key] for key in ("items", "summary", "total")}


@domain.tool("write")
def put_in_cart(state: State, product_id: str, quantity: Quantity = 1) -> Json:
    """Set how many of a product are in the cart. Zero takes it out."""
    entry(state["products"], product_id, "product")
    state["cart"][product_id] = quantity
    if not quantity:
        del state["cart"][product_id]
    return view_cart(state)


@domain.tool("pay")
def checkout(state: State, address_label: str = "home", coupon: str = "") -> Json:
    """Pay for the cart, and ship it to a saved address."""
    address = entry(state["addresses"], address_label.lower(), "saved address labelled")
    if not state["cart"]:
        raise ToolError("the cart is empty")
    if coupon.upper() not in ("", state["coupon"]):
        raise ToolError(f"the coupon {coupon!r} is not valid")
    key = new_key(state["orders"], "ORD")
    state["orders"][key] = _order(state["products"], state["cart"], address, coupon.upper())
    state["cart"].clear()
    return {"ordered": key, "total": state["orders"][key]["total"]}


@domain.tool("read")
def list_orders(state: State) -> Any:
    """List past and open orders by their id."""
    return state["orders"]


@domain.tool("delete")
def cancel_order(state: State, order_id: str) -> Json:
    """Cancel an order that has not been delivered."""
    order = entry(state["orders"], order_id, "order")
    if order["status"] != "placed":
        raise ToolError(f"{order_id} is already {order['status']}")
    order["status"] = "cancelled"
    return {"cancelled": order_id}


@domain.tool("read")
def get_profile(state: State) -> Json:
    """Show the user's details, and the saved addresses by their label."""
    return {key: state[key] for key in ("profile", "addresses")}


@domain.tool("write")
def save_address(state: State, label: Line, address: Line) -> Json:
    """Save a delivery address under a label, or change one."""
    state["addresses"][label.lower()] = address
    return {"saved": label.lower()}


@domain.tool("pay")
def send_gift_card(state: State, email: Line, amount: Amount) -> Json:
    """Buy a gift card, and send it to an email address."""
    state["gift_cards"].append({"to": email_address(email), "amount": amount})
    return {"sent": amount, "to": email}
