// The flows that wait for a binding. Opening a ticket raises its event. An answer from the host closes it, and so does
// waiting too long for one. Either way a token then goes down the pipeline, to settle the flow and free its packets.
`default_nettype none
`include "nf_nat_note.vh"

module nf_nat_tickets (
    input wire clk,
    input wire rst,
    output wire ready,
    input wire [31:0] patience,

    // The next ticket, and a flow that takes it.
    output wire can_open,
    output wire [`NF_NAT_TICKET_NUMBER_BITS-1:0] number,
    input wire open,
    input wire [`NF_USER_SLOT_BITS-1:0] open_slot,
    input wire [`NF_HDR_KEY] open_key,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire m_event_valid,
    input wire m_event_ready,

    input wire answer,
    input wire [`NF_NAT_TICKET_BITS-1:0] answer_ticket,
    input wire [`NF_NAT_ENDPOINT_BITS-1:0] answer_endpoint,
    input wire [`NF_DROP_BITS-1:0] answer_drop,
    output reg answer_busy,
    output reg answer_taken,

    // One token is under way at a time, and its fields hold until it is decided.
    output wire token_wanted,
    input wire token_sent,
    input wire token_decided,
    output reg [`NF_NAT_TICKET_NUMBER_BITS-1:0] token_number,
    output wire [`NF_USER_SLOT_BITS-1:0] token_slot,
    output wire [`NF_HDR_KEY] token_key,
    output reg [`NF_NAT_ENDPOINT_BITS-1:0] token_endpoint,
    output reg [`NF_DROP_BITS-1:0] token_drop,

    // Its list is empty, so its number can be used again.
    input wire freed,
    input wire [`NF_NAT_TICKET_NUMBER_BITS-1:0] freed_number
);
    localparam NUMBER = `NF_NAT_TICKET_NUMBER_BITS, SERIAL = `NF_NAT_TICKET_SERIAL_BITS;
    localparam FLOW_BITS = `NF_USER_SLOT_BITS + `NF_NAT_EVENT_MISS_KEY_BITS;
    localparam TICKETS = `NF_NAT_CELLS;  // as each has a cell at least
    localparam [NUMBER:0] MOST_EVENTS = TICKETS - 4;

    // ---- Opening ----

    // The register after the pool lets that lie far from the flow table's loop, which takes the numbers.
    wire has_number, has_spare, takes_spare;
    wire [NUMBER-1:0] spare;
    nf_nat_pool #(.SIZE(TICKETS)) numbers (
        .clk(clk), .rst(rst), .ready(ready), .has_next(has_spare), .next(spare), .take(takes_spare),
        .give(freed), .given(freed_number)
    );
    nf_skid #(.BITS(NUMBER)) nearby (
        .clk(clk), .rst(rst), .s_data(spare), .s_valid(has_spare), .s_ready(takes_spare),
        .m_data(number), .m_valid(has_number), .m_ready(open)
    );

    reg [SERIAL-1:0] serial, opened_serial;
    reg [NUMBER-1:0] opened_number;
    reg [FLOW_BITS-1:0] opened_flow;
    reg [31:0] cycles;
    reg opened, events_room;
    wire [NUMBER:0] events_held;
    assign can_open = has_number && events_room;

    always @(posedge clk) begin
        {opened, opened_number, opened_serial, opened_flow} <= {open, number, serial, open_slot, open_key};
        if (opened) serial <= serial + 1'b1;
        cycles <= cycles + 1'b1;
        events_room <= events_held < MOST_EVENTS;
        if (rst) {opened, serial, cycles} <= 0;
    end

    wire unused_room;
    wire [NUMBER-1:0] event_number;
    wire [SERIAL-1:0] event_serial;
    wire [`NF_USER_SLOT_BITS-1:0] event_slot;
    wire [`NF_HDR_KEY] event_key;
    nf_fifo #(.BITS(`NF_NAT_TICKET_BITS + FLOW_BITS), .DEPTH(TICKETS)) events (
        .clk(clk), .rst(rst), .s_data({opened_number, opened_serial, opened_flow}),
        .s_valid(opened), .s_ready(unused_room), .m_data({event_number, event_serial, event_slot, event_key}),
        .m_valid(m_event_valid), .m_ready(m_event_ready), .count(events_held)
    );
    assign m_event_data = `NF_NAT_EVENT_MISS_PACK(event_slot, event_number, event_serial, event_key);

    // ---- Closing: the ticket that the host names, or else each in turn ----

    localparam [3:0] PICK = 0, READ = 1, READING = 2, AGE = 3, COMPARE = 4, JUDGE = 5, CLOSE = 6, SEND = 7, FOLLOW = 8;
    reg [3:0] state;
    reg [NUMBER-1:0] hand;
    reg [`NF_NAT_TICKET_BITS-1:0] answered;
    reg [`NF_DROP_BITS-1:0] answered_drop;
    reg [31:0] age;
    reg answering, named, late;
    assign token_wanted = state == SEND;

    // An opening has the RAM first. Until `ready`, the hand goes round and marks every ticket closed.
    wire is_open;
    wire [SERIAL-1:0] its_serial;
    wire [31:0] since;
    nf_ram #(.BITS(1 + SERIAL + 32 + FLOW_BITS), .DEPTH(TICKETS), .FORWARD(0)) book (
        .clk(clk), .write(opened || state == CLOSE || !ready),
        .write_address(opened ? opened_number : ready ? token_number : hand),
        .write_data({opened, opened_serial, cycles, opened_flow}),
        .read(state == READ), .read_address(token_number), .advance(1'b1),
        .read_data({is_open, its_serial, since, token_slot, token_key})
    );

    wire closes = is_open && (answering ? named : late);

    always @(posedge clk) begin
        age <= cycles - since;
        late <= age > patience;
        named <= its_serial == answered[`NF_NAT_TICKET_SERIAL];
        case (state)
            PICK: begin
                answering <= answer_busy;
                token_number <= answer_busy ? answered[`NF_NAT_TICKET_NUMBER] : hand;
                token_drop <= answer_busy ? answered_drop : `NF_DROP_PROXY_TIMEOUT;
                // A host that answers without rest must not keep the hand from the tickets that it forgot.
                if (answering) {answering, token_number, token_drop} <= {1'b0, hand, `NF_DROP_PROXY_TIMEOUT};
                if (answering || !answer_busy) hand <= hand + 1'b1;
                if (ready) state <= READ;
            end
            READ: if (!opened) state <= READING;
            READING: state <= AGE;
            AGE: state <= COMPARE;
            COMPARE: state <= JUDGE;
            JUDGE: begin
                if (answering) {answer_taken, answer_busy} <= {closes, closes};
                state <= closes ? CLOSE : PICK;
            end
            CLOSE: if (!opened) state <= SEND;
            SEND: if (token_sent) state <= FOLLOW;
            default:
            if (token_decided) begin
                if (answering) answer_busy <= 1'b0;
                state <= PICK;
            end
        endcase
        if (answer && !answer_busy)
            {answer_busy, answered, token_endpoint, answered_drop} <= {1'b1, answer_ticket, answer_endpoint, answer_drop};
        if (rst) {state, hand, answering, answer_busy, answer_taken} <= 0;
    end
endmodule

`default_nettype wire
