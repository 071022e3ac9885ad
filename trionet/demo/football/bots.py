"""A driver made of code. The server uses it for empty cars, and tests use it for players."""

import cmath

import trionet

from .rules import END, Ball, Car, Controls


def drive(car: Car, ball: Ball) -> Controls:
    """Get behind the ball, as seen from the goal, and then drive through it."""
    here, spot = complex(*car.position), complex(*ball.position) + 0.3 * complex(*ball.velocity)
    shot = cmath.rect(1, cmath.phase((-END if car.team else END) - spot))
    astray = abs(cmath.phase((spot - here) / shot))
    target = spot - shot * min(4 * astray, 6)
    turn = cmath.phase((target - here) / cmath.rect(1, car.angle))
    return Controls(throttle=0.9 if abs(turn) < 1.2 else 0.5, turn=min(max(3 * turn, -1), 1))


def steer(client: trionet.Client | trionet.BlockingClient) -> None:
    """Drive a player's car for one tick, from what it would draw."""
    view = client.view()
    for ball in view.of(Ball).values():
        if client.self_id in view:
            client.submit(drive(view.of(Car)[client.self_id], ball))
