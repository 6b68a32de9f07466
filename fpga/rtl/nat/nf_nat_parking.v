// Keeps the packets of flows that wait for a binding, while the rest go by.
//
// Each ticket has a list of cells in one shared RAM. A token, which comes down the same queue as the packets,
// empties its ticket's list before anything behind it moves, so no packet of the flow can overtake a parked one.
// Room was promised before a packet got here, and a ticket's first packet always has some: no list is empty.
`default_nettype none
`include "nf_nat_note.vh"

module nf_nat_parking #(
    parameter WIDTH = 512
) (
    input wire clk,
    input wire rst,
    output wire ready,

    input wire [WIDTH-1:0] s_data,
    input wire [WIDTH/8-1:0] s_keep,
    input wire s_valid,
    output wire s_ready,
    input wire s_last,
    input wire [`NF_USER_BITS-1:0] s_user,
    input wire [`NF_NOTE_BITS-1:0] s_note,

    output reg [WIDTH-1:0] m_data,
    output reg [WIDTH/8-1:0] m_keep,
    output reg m_valid,
    input wire advance,
    output reg m_last,
    output reg [`NF_USER_BITS-1:0] m_user,
    output reg [`NF_EDIT_BITS-1:0] m_edit,
    output reg [`NF_NAT_ENDPOINT_BITS-1:0] m_endpoint,

    output reg cell_freed,
    output reg ticket_freed,
    output reg [`NF_NAT_TICKET_NUMBER_BITS-1:0] freed_number,
    output reg [`NF_USER_SLOT_BITS-1:0] freed_slot  // of the cell
);
    localparam CELLS = `NF_NAT_CELLS, CELL = $clog2(CELLS);
    localparam BEAT_BITS = WIDTH + WIDTH / 8 + 1;
    localparam BEATS = `NF_NAT_CELL_BYTES * 8 / WIDTH, PLACE = $clog2(BEATS);
    localparam [PLACE-1:0] FIRST_PLACE = 0;
    localparam BEAT_SHIFT = $clog2(WIDTH / 8), COUNT = `NF_USER_LENGTH_BITS - BEAT_SHIFT;

    // The states, a bit each. A RAM takes two cycles, which are waited out between packets and never within one.
    localparam PASS = 0, FIND = 1, FOUND = 2, STORE = 3, FETCH = 4, FETCHING = 5, MEASURE = 6, SEND = 7, LINK = 8;
    localparam LINKED = 9, FINISH = 10;
    reg [FINISH:0] in;

    wire token = s_note[`NF_NOTE_TOKEN], stops = s_note[`NF_NOTE_STOPS], opens = s_note[`NF_NOTE_OPENS];
    wire [`NF_NAT_TICKET_NUMBER_BITS-1:0] ticket = s_note[`NF_NOTE_TICKET];

    reg [CELL-1:0] current, head, freed_cell;
    reg [PLACE-1:0] place;  // of a beat in its cell
    reg [1:0] reading;  // beats on their way out of the RAM
    wire [CELL-1:0] spare, link, list_head, list_tail;
    reg [COUNT-1:0] left;  // of the packet's beats, after this one
    reg ending, at_tail;

    wire passing = in[PASS] && !stops;
    wire storing = in[STORE] && s_valid;
    wire finishing = in[FINISH] && reading == 2'b00;
    wire joining = in[FOUND] && !token;
    wire extending = storing && &place && !s_last;
    wire sending = in[SEND] && advance;
    wire emptied = sending && (ending || &place);
    assign s_ready = passing && advance || in[STORE] || finishing;

    wire unused_has_spare;
    nf_nat_pool #(.SIZE(CELLS)) spares (
        .clk(clk), .rst(rst), .ready(ready), .has_next(unused_has_spare), .next(spare), .take(joining || extending),
        .give(cell_freed), .given(freed_cell)
    );

    nf_ram #(.BITS(2 * CELL), .DEPTH(CELLS), .FORWARD(0)) lists (
        .clk(clk), .write(storing), .write_address(ticket), .write_data({head, current}),
        .read(1'b1), .read_address(ticket), .advance(1'b1), .read_data({list_head, list_tail})
    );
    nf_ram #(.BITS(CELL), .DEPTH(CELLS), .FORWARD(0)) links (
        .clk(clk), .write(joining && !opens || extending), .write_address(in[STORE] ? current : list_tail),
        .write_data(spare), .read(1'b1), .read_address(current), .advance(1'b1), .read_data(link)
    );

    // These two move in step with the output, so a beat comes out beside its cell's label.
    wire [`NF_USER_BITS-1:0] parked_user;
    wire [`NF_EDIT_BITS-1:0] parked_edit;
    wire [BEAT_BITS-1:0] parked_beat;
    nf_ram #(.BITS(`NF_USER_BITS + `NF_EDIT_BITS), .DEPTH(CELLS), .FORWARD(0)) labels (
        .clk(clk), .write(storing), .write_address(current), .write_data({s_user, s_note[`NF_NOTE_EDIT]}),
        .read(advance), .read_address(current), .advance(advance), .read_data({parked_user, parked_edit})
    );
    nf_ram #(.BITS(BEAT_BITS), .DEPTH(CELLS * BEATS), .FORWARD(0)) beats (
        .clk(clk), .write(storing), .write_address({current, place}), .write_data({s_last, s_keep, s_data}),
        .read(advance), .read_address({current, place}), .advance(advance), .read_data(parked_beat)
    );

    wire [`NF_USER_LENGTH_BITS-1:0] last_byte = parked_user[`NF_USER_LENGTH] - 1'b1;
    wire unused = &{1'b0, last_byte};

    always @(posedge clk) begin
        in[PASS] <= in[PASS] && !(s_valid && stops) || storing && s_last || finishing;
        in[FIND] <= in[PASS] && s_valid && stops;
        in[FOUND] <= in[FIND];
        in[STORE] <= joining || in[STORE] && !(s_valid && s_last);
        in[FETCH] <= in[FOUND] && token || in[LINKED] && !at_tail || in[FETCH] && !advance;
        if (advance) in[FETCHING] <= in[FETCH];
        in[MEASURE] <= in[FETCHING] && advance;
        in[SEND] <= in[MEASURE] || in[SEND] && !(advance && ending);
        in[LINK] <= sending && ending;
        in[LINKED] <= in[LINK];
        in[FINISH] <= in[LINKED] && at_tail || in[FINISH] && !finishing;

        if (in[FOUND]) {current, head} <= {token ? list_head : spare, opens ? spare : list_head};
        if (extending) current <= spare;
        if (in[LINKED] || sending && &place && !ending) current <= link;
        at_tail <= current == list_tail;

        if (storing || sending) place <= place + 1'b1;
        if (in[FOUND] || in[MEASURE]) place <= FIRST_PLACE;
        if (sending) {left, ending} <= {left - 1'b1, left == 1};
        if (in[MEASURE]) {left, ending} <= {last_byte[BEAT_SHIFT+:COUNT], last_byte[BEAT_SHIFT+:COUNT] == 0};

        {cell_freed, freed_cell} <= {emptied, current};
        {ticket_freed, freed_number, freed_slot} <= {finishing, ticket, parked_user[`NF_USER_SLOT]};

        // The token stays at the input until its packets are out, and gives them their endpoint or their drop.
        if (advance) begin
            reading <= {reading[0], in[SEND]};
            m_valid <= reading[1] || passing && s_valid;
            {m_last, m_keep, m_data} <= token ? parked_beat : {s_last, s_keep, s_data};
            m_user <= token ? parked_user : s_user;
            m_user[`NF_USER_DROP] <= s_user[`NF_USER_DROP];
            m_edit <= token ? parked_edit : s_note[`NF_NOTE_EDIT];
            m_endpoint <= s_note[`NF_NOTE_ENDPOINT];
        end
        if (rst) {in, reading, m_valid, cell_freed, ticket_freed} <= {11'd1, 5'd0};
    end
endmodule

`default_nettype wire
